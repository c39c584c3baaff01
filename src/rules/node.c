/* [Nodes]: remove a node that is dead, tainted or empty, and finish a removal that finalizers hold up. */
#include "rules/fence.h"

/* One reason to remove a node. */
typedef struct Ground {
    Reap reap;
    Usec due;
    char *finding; /* NULL if it does not apply */
} Ground;

char **removable_finalizers(const Policy *policy, const Node *node) {
    char **removable = NULL;
    STRV_FOREACH(finalizer, node->finalizers)
        if (strv_contains(policy->nodes.removable_finalizers, *finalizer))
            strv_add(&removable, *finalizer);
    return removable;
}

static Verdict clean_up(Trial *trial, const Facts *facts, const Policy *policy) {
    const NodesSettings *settings = &policy->nodes;
    trial->verdict.action = ACTION_REMOVE_FINALIZERS;
    trial->verdict.reason = "stuck-terminating";

    trial_check(trial, settings->enable_finalizer_cleanup, OUTCOME_IGNORED, "EnableFinalizerCleanup", NULL,
                "it is terminating, and EnableFinalizerCleanup is %s",
                settings->enable_finalizer_cleanup ? "on" : "off");

    CLEANUP_STRV char **removable = removable_finalizers(policy, facts->node);
    CLEANUP_FREE char *held_by = strv_join(removable ? removable : facts->node->finalizers, ", ");
    CLEANUP_FREE char *listed = strv_join(settings->removable_finalizers, " ");
    trial_check(trial, removable, OUTCOME_IGNORED, "RemovableFinalizers", or_else(listed, "none"),
                "it is terminating, held by %s%s", or_else(held_by, "no finalizer"),
                removable ? "" : ", which RemovableFinalizers does not list");

    trial_opt_out_of_pods(trial, facts);

    Usec since = usec_of(facts->object->deleted);
    Usec due = usec_add(since, settings->deletion_timeout);
    trial_check(trial, facts->now >= due, OUTCOME_DUE, "DeletionTimeout",
                format_duration(settings->deletion_timeout).text, "terminating for %s",
                format_age(since, facts->now).text);
    return trial_end(trial, due, facts->now, "terminating for %s, held by %s", format_age(since, facts->now).text,
                     held_by);
}

static void check_pairs(Trial *trial, const char *name, char *const *pairs, Labels labels) {
    STRV_FOREACH(pair, pairs) {
        size_t length = strcspn(*pair, "=");
        CLEANUP_FREE char *key = xstrndup(*pair, length);
        if (streq(labels_get(labels, key), *pair + length + ((*pair)[length] == '='))) {
            trial_check(trial, false, OUTCOME_IGNORED, name, NULL, "it is protected by %s", *pair);
            return;
        }
    }
    trial_check(trial, true, OUTCOME_IGNORED, name, NULL, "it has none of them");
}

static void check_filters(Trial *trial, const Facts *facts, const NodesSettings *settings) {
    trial_selector(trial, "NodeLabelSelector", settings->node_label_selector, true, facts->object);
    trial_opt_out(trial, facts);
}

static void check_protections(Trial *trial, const Node *node, const NodesSettings *settings) {
    check_pairs(trial, "ProtectionAnnotations", settings->protection_annotations, node->annotations);
    check_pairs(trial, "ProtectionLabels", settings->protection_labels, node->object.labels);
}

bool nodes_covers(const Policy *policy, const Node *node) {
    Trial trial = trial_begin(policy, ACTION_NONE, NULL);
    check_filters(&trial, &(Facts){ .object = &node->object, .node = node }, &policy->nodes);
    check_protections(&trial, node, &policy->nodes);
    return trial.verdict.outcome == OUTCOME_DUE;
}

/* A machine needs time to boot after it was powered on, and to report after a partition has healed. */
Usec unhealthy_since(const Facts *facts, const char **ret_event) {
    Usec restarted = MAX(facts->powered_on, facts->census.calm_since);
    if (restarted <= facts->node_memory.since)
        *ret_event = "";
    else
        *ret_event = restarted == facts->powered_on ? " since it was powered on" : " since a mass failure ended";
    return MAX(restarted, facts->node_memory.since);
}

static Ground dead(Trial *trial, const Facts *facts, const NodesSettings *settings) {
    const Node *node = facts->node;
    if (!node_is_unhealthy(node))
        return (Ground){ 0 };

    Reap reap = node->ready == READY_UNKNOWN ? REAP_UNREACHABLE : REAP_NOT_READY;
    const char *state = node->ready == READY_UNKNOWN ? "unreachable" : "not Ready";
    if (node_is_fenced(node)) {
        reap = REAP_FENCED;
        state = "fenced, and not Ready";
    }

    const char *event;
    Usec since = unhealthy_since(facts, &event);
    Ground ground = { reap, usec_add(since, settings->deletion_timeout),
                      xasprintf("%s for %s%s", state, format_age(since, facts->now).text, event) };
    trial_check(trial, facts->now >= ground.due, OUTCOME_DUE, "DeletionTimeout",
                format_duration(settings->deletion_timeout).text, "%s", ground.finding);
    return ground;
}

static Ground tainted(Trial *trial, const Facts *facts, const NodesSettings *settings) {
    if (!settings->unhealthy_taints || node_is_fenced(facts->node))
        return (Ground){ 0 };

    Ground ground = { .reap = REAP_TAINTED, .due = usec_of(facts->object->created) };
    STRV_FOREACH(key, settings->unhealthy_taints)
        if (!ground.finding && node_taint(facts->node, *key))
            ground.finding = xasprintf("has the taint %s", *key);

    CLEANUP_FREE char *listed = strv_join(settings->unhealthy_taints, " ");
    trial_check(trial, ground.finding, OUTCOME_DUE, "UnhealthyTaints", listed, "%s",
                or_else(ground.finding, "it has none of them"));
    return ground;
}

static Ground empty(Trial *trial, const Facts *facts, const NodesSettings *settings) {
    if (!(settings->reap & BIT(REAP_EMPTY)) || facts->node->ready != READY_TRUE || node_is_fenced(facts->node))
        return (Ground){ 0 };

    TimeText limit = format_duration(settings->min_empty_duration);
    const Pod *tenant = first_workload_pod(facts->pods);
    if (tenant) {
        trial_check(trial, false, OUTCOME_DUE, "MinEmptyDuration", limit.text, "it runs %s/%s",
                    tenant->object.namespace, tenant->object.name);
        return (Ground){ 0 };
    }

    Usec since = facts->node_memory.empty_since ? facts->node_memory.empty_since : facts->now;
    Ground ground = { REAP_EMPTY, usec_add(since, settings->min_empty_duration),
                      xasprintf("empty for %s, but for DaemonSet and static pods",
                                format_age(since, facts->now).text) };
    /* Prometheus speaks for the time that was not watched, but cannot overrule a pod that was seen. */
    if (facts->now < ground.due && node_usage_decides(facts->usage, facts->object->name)) {
        ground.due = MAX(usec_add(facts->node_memory.last_used, settings->min_empty_duration), facts->now);
        if (facts->now >= ground.due)
            text_setf(&ground.finding,
                      "empty, but for DaemonSet and static pods, with Prometheus as the witness of the last %s",
                      limit.text);
    }
    trial_check(trial, facts->now >= ground.due, OUTCOME_DUE, "MinEmptyDuration", limit.text, "%s", ground.finding);
    return ground;
}

/* The first that is due, or else the one that will be first. */
static const Ground *choose(const Ground *grounds, size_t count, Mask reap, Usec now) {
    const Ground *best = NULL;
    ARRAY_FOREACH(ground, grounds, count)
        if (ground->finding && (reap & BIT(ground->reap)) && (!best || MAX(ground->due, now) < best->due))
            best = ground;
    return best;
}

static Verdict remove_node(Trial *trial, const Facts *facts, const NodesSettings *settings) {
    Ground grounds[3];
    grounds[0] = dead(trial, facts, settings);
    grounds[1] = tainted(trial, facts, settings);
    grounds[2] = empty(trial, facts, settings);
    const Ground *ground = choose(grounds, ELEMENTSOF(grounds), settings->reap, facts->now);
    const Ground *unlisted = choose(grounds, ELEMENTSOF(grounds), ~settings->reap, facts->now);

    if (ground)
        trial_check(trial, true, OUTCOME_IGNORED, "Reap", NULL, "Reap lists %s", reap_name(ground->reap));
    else if (unlisted)
        trial_check(trial, false, OUTCOME_IGNORED, "Reap", NULL, "%s, but Reap does not list %s", unlisted->finding,
                    reap_name(unlisted->reap));
    else
        trial_check(trial, false, OUTCOME_HEALTHY, "Reap", NULL, "%s",
                    facts->node->ready == READY_TRUE ? "it is Ready" : "it has no Ready condition yet");

    if (ground)
        trial_opt_out_of_pods(trial, facts);

    Usec created = facts->object->created ? usec_of(facts->object->created) : facts->now;
    Usec of_age = usec_add(created, settings->node_min_age);
    trial_check(trial, facts->now >= of_age, OUTCOME_DUE, "NodeMinAge", format_duration(settings->node_min_age).text,
                "%s old", format_age(created, facts->now).text);

    Usec given_up = facts->restored_at ? usec_add(facts->restored_at, RESTORED_NODE_WAIT) : 0;
    if (given_up)
        trial_check(trial, false, OUTCOME_DUE, RESTORED_AT_KEY, format_duration(RESTORED_NODE_WAIT).text,
                    "restored %s ago, and not back since", format_age(facts->restored_at, facts->now).text);

    if (ground) {
        trial->verdict.reason = reap_name(ground->reap);
        trial_end(trial, MAX(MAX(ground->due, of_age), given_up), facts->now, "%s%s", ground->finding,
                  given_up ? ", but it was restored, and has a day to come back" : "");
    }
    /* Otherwise each start would announce a withheld removal. */
    if (facts->usage && facts->usage->awaited)
        trial_check(trial, false, OUTCOME_WAITING, "PrometheusURL", NULL, "Prometheus has not answered yet");
    ARRAY_FOREACH(each, grounds, ELEMENTSOF(grounds))
        free(each->finding);
    return trial->verdict;
}

Verdict rule_node(const Facts *facts, const Policy *policy, Checks *checks) {
    const NodesSettings *settings = &policy->nodes;
    Trial trial = trial_begin(policy, ACTION_DELETE_NODE, checks);

    check_filters(&trial, facts, settings);
    Trial unprotected = trial;
    bool fences = fence_is_in_question(facts, policy);
    /* Protections keep a node from being removed, and someone has already asked to remove one that is deleted. */
    if (fences || !facts->object->deleted)
        check_protections(&trial, facts->node, settings);

    Trial fence = trial;
    Verdict verdict =
        facts->object->deleted ? clean_up(&unprotected, facts, policy) : remove_node(&trial, facts, settings);
    return fences ? fence_or(&fence, facts, verdict) : verdict;
}
