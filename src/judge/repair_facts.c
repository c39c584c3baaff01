/* What the rule [Repair] needs to know. */
#include "base/text.h"
#include "judge/facts.h"
#include "judge/repair_copy.h"
#include "judge/repair_count.h"
#include "rules/repair.h"

/* A host's own records tell only of the last few tries. */
#define RECORDS_READ 20

bool cluster_has_ordered_repair(const Cluster *cluster) {
    const Node *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE))
        if (repair_is_ordered(cluster, node))
            return true;
    return false;
}

const Policy *repair_policy(const Cluster *cluster, const Node *node) {
    static Policy defaults;
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_REPAIR && streq((*policy)->name, node->repair.rule))
            return *policy;
    if (!defaults.name)
        policy_init(&defaults, POLICY_REPAIR, "(removed)");
    return &defaults;
}

Sickness cluster_sickness(const Cluster *cluster, const Node *node, const NodeMemory *memory) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        if ((*policy)->type != POLICY_REPAIR)
            continue;
        const Selector *selector = (*policy)->repair.node_label_selector;
        Sickness sickness = node_sickness(node, memory, (*policy)->repair.conditions, cluster_now(cluster));
        if (sickness.condition && (!selector || selector_matches(selector, node->object.labels)))
            return sickness;
    }
    return (Sickness){ 0 };
}

typedef struct Tries {
    RepairFacts *facts;
    const char *token;
    Usec step_began; /* on this host's clock */
    bool past_newest;
} Tries;

/* A pause, a reload, a crash or a failed read came before the end of its command. So the command has not failed. */
static bool never_ran_command(const Record *record) {
    return streq(record->detail.step, STEP_REBOOT_COMMAND) && record->result != RESULT_DONE &&
           !record->detail.command_ran;
}

static int note_try(void *userdata, const Record *record) {
    Tries *tries = userdata;
    if (record_is_open(record))
        return 0;
    if (!tries->past_newest && record->result != RESULT_DONE && record->time >= tries->step_began)
        tries->facts->setback = record->action;
    tries->past_newest = true;
    if (tries->token && streq(record->detail.intent.token, tries->token) && !never_ran_command(record))
        tries->facts->outcome = record->result;
    return 0;
}

void gather_repair(const Cluster *cluster, Facts *facts) {
    const Node *node = facts->node;
    facts->repair.counted = repair_count_entries(cluster, node);
    if (!node->repair.step)
        return;
    facts->repair.known = repair_is_known(cluster, node);
    if (!facts->attachments)
        facts->attachments = view_all(cluster->view, KIND_ATTACHMENT);

    const RecordFilter filter = {
        .cluster = cluster->name,
        .kind = KIND_NODE,
        .name = node->object.name,
        .actions = actions_that(CUTS_POWER) | BIT(ACTION_TAINT) | BIT(ACTION_POWER_ON),
        .results = BIT(RESULT_DONE) | BIT(RESULT_FAILED) | BIT(RESULT_UNKNOWN),
        .limit = RECORDS_READ,
    };
    Tries tries = { &facts->repair, labels_get(node->annotations, INTENT_KEY),
                    cluster_wall(cluster) - (facts->now - node->repair.since) - 2 * SECOND };
    facts->history_unknown |= store_each_record(cluster->store, &filter, note_try, &tries) < 0;
}

void gather_other_repair(const View *source, Facts *facts) {
    const Node *node;
    SET_FOREACH(node, view_all(source, KIND_NODE)) {
        RepairStep step = node->repair.step;
        if (node->repair.drains && step != REPAIR_QUARANTINED && step != REPAIR_LEFT_OFF &&
            !uid_equal(node->object.uid, facts->object->uid))
            facts->repair.other = node;
    }
}

bool node_is_troubled(const Cluster *cluster, const Node *node) {
    /* Its memory would only tell since when. */
    return node_is_unhealthy(node) || node->repair.step ||
           cluster_sickness(cluster, node, &(NodeMemory){ 0 }).condition;
}

void count_troubled_nodes(const Cluster *cluster, const View *source, NodeCounts *counts) {
    size_t workers = counts->workers_down;
    counts->troubled = counts->unhealthy;
    const Node *node;
    SET_FOREACH(node, view_all(source, KIND_NODE))
        if (!node_is_unhealthy(node) && node_is_troubled(cluster, node)) {
            counts->troubled++;
            workers += !tracker_node_roles(cluster->tracker, source, node);
        }
    counts->too_many_troubled =
        counts->limit < counts->total && (counts->troubled > counts->limit || 2 * workers > counts->workers);
}
