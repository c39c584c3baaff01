/* One turn of one object: bring its memory up to date, judge it, and record or act. */
#include "agenda/private.h"

#include "base/text.h"
#include "judge/facts.h"
#include "judge/repair_copy.h"
#include "judge/repair_count.h"
#include "track/sharing.h"

/* How long the view is given to show a write that has landed. */
#define VIEW_LAG (3 * SECOND)
#define LOCKED_RECHECK (2 * SECOND)
/* Each try is an alert, and a device that has just failed rarely works a second later. */
#define SHORTEST_FENCE_RETRY (30 * SECOND)
#define LONGEST_RETRY (30 * MINUTE)
#define LONGEST_SECOND_TRY (10 * SECOND)
#define SHORTEST_LOOKUP_INTERVAL (2 * SECOND)
#define LONGEST_LOOKUP_INTERVAL (10 * MINUTE)

void case_free(void *item) {
    atom_unref(((Case *)item)->policy);
    atom_unref(((Case *)item)->outdated);
    atom_unref(((Case *)item)->annotated);
    free(item);
}

bool case_is_open(const Case *item) {
    return item->outcome == OUTCOME_WAITING || item->outcome == OUTCOME_WITHHELD || item->outcome == OUTCOME_DUE ||
           item->annotations || item->last_action != ACTION_NONE || item->turn_began || item->told_unreadable;
}

void report_history(void *cluster, Record *record) {
    cluster_report(cluster, record);
}

static bool is_covered(const Cluster *cluster, const Object *object) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_CRASH_LOOP && judge_covers(cluster, *policy, object))
            return true;
    return false;
}

/* In a large outage each recovery would have all the others judged again. They stay withheld until the next review. */
static void note_failure_changed(Agenda *agenda) {
    if (tracker_failing(agenda->cluster->tracker)->count <= MANY_FAILURES)
        agenda_note_change(agenda, CHANGE_FAILURES);
}

static void add_early_retries(Agenda *agenda) {
    const WorkloadMemory *memory;
    SET_FOREACH(memory, tracker_failing(agenda->cluster->tracker))
        if (memory->recovered_peer)
            agenda_add(agenda, memory->kind, memory->uid);
}

static Usec observe_workload(Agenda *agenda, const Workload *workload) {
    Cluster *cluster = agenda->cluster;
    const Object *object = &workload->object;
    CLEANUP(replicas_done) Replicas replicas = { 0 };
    Observation seen = {
        .workload = workload,
        .replicas = &replicas,
        .now = cluster_now(cluster),
        .covered = is_covered(cluster, object),
        .sink = report_history,
        .userdata = cluster,
    };
    tracker_replicas(cluster->tracker, cluster->view, workload, seen.now, &replicas);

    const WorkloadMemory *was_failing = set_get(tracker_failing(cluster->tracker), &object->uid);
    /* Only compared, since its pointers may dangle. */
    const WorkloadMemory before = was_failing ? *was_failing : (WorkloadMemory){ 0 };
    bool worked = was_failing && workload_worked_before(was_failing);
    Usec next = tracker_observe_workload(cluster->tracker, &seen);
    const WorkloadMemory *memory = tracker_workload(cluster->tracker, object->uid);
    if (was_failing &&
        (!memory->failing_since || worked != workload_worked_before(memory) ||
         memory->failing_registry != before.failing_registry || memory->pull_failure != before.pull_failure))
        note_failure_changed(agenda);
    if (was_failing && !memory->failing_since)
        add_early_retries(agenda);
    return next;
}

static bool is_in_full_view(Cluster *cluster, const Object *object) {
    return !object->damaged && cluster_sees(cluster, object->kind, object->namespace) &&
           !cluster_stale(cluster, kinds_behind(object->kind), object->namespace);
}

static void observe_node(Cluster *cluster, const Node *node) {
    Usec now = cluster_now(cluster);
    tracker_observe_node(cluster->tracker, node, now);
    repair_copy_review(cluster, node->object.name);
    if (repair_is_known(cluster, node))
        repair_count_note(cluster, node, repair_policy(cluster, node)->repair.max_repairs);
    if (!cluster_has_policy(cluster, POLICY_NODES) && !cluster_has_policy(cluster, POLICY_REPAIR))
        return;
    NodeMemory memory = tracker_node(cluster->tracker, node, now);
    Record *news = tracker_node_history(cluster->tracker, node, cluster_sickness(cluster, node, &memory), now);
    if (news)
        cluster_report(cluster, news);
}

void review_deleted_nodes(const Agenda *agenda) {
    Cluster *cluster = agenda->cluster;
    CLEANUP_STRV char **names = cluster_sees(cluster, KIND_NODE, NULL) ? repair_copy_nodes(cluster) : NULL;
    STRV_FOREACH(name, names)
        if (!view_find(cluster->view, KIND_NODE, NULL, *name))
            repair_copy_review(cluster, *name);
}

static Usec observe(Agenda *agenda, const Object *object) {
    Cluster *cluster = agenda->cluster;
    if (object->kind == KIND_POD || !is_in_full_view(cluster, object))
        return NEVER;
    if (object->kind != KIND_NODE)
        return observe_workload(agenda, as_workload(object));
    observe_node(cluster, as_node(object));
    return NEVER;
}

static void remember(Case *item, const Verdict *verdict) {
    item->outcome = verdict->outcome;
    item->action = verdict->action;
    item->guard = verdict->guard;
    item->dry_run = verdict->dry_run;
    item->due = verdict->due;
    if (!case_is_open(item))
        return;
    atom_set(&item->policy, verdict->policy ? verdict->policy->name : NULL);
    item->policy_is_object = verdict->policy && verdict->policy->object_uid;
}

static void close_case(const Agenda *agenda, Case *item, bool certain) {
    item->last_action = ACTION_NONE;
    item->failures = 0;
    item->failing = false;
    if (certain)
        episodes_end(agenda->cluster->episodes, item->uid);
}

/* A failing workload can be out of a rule's reach for a while, as when it has no pod. A denial outlasts that. */
static bool denial_stands(const Cluster *cluster, Uid uid) {
    const Episode *episode = episodes_get(cluster->episodes, uid);
    return episode && episode->denied_by && set_get(tracker_failing(cluster->tracker), &uid);
}

static Usec handle_gone(Agenda *agenda, Case *item) {
    Cluster *cluster = agenda->cluster;
    if (set_get(tracker_failing(cluster->tracker), &item->uid))
        note_failure_changed(agenda);
    tracker_forget_workload(cluster->tracker, item->uid, cluster_sees, report_history, cluster);
    if (item->kind == KIND_NODE)
        review_deleted_nodes(agenda);
    item->annotations = 0;
    item->told_unreadable = false;
    item->outcome = OUTCOME_IGNORED;
    item->turn_began = 0;
    close_case(agenda, item, cluster_sees(cluster, item->kind, NULL));
    return NEVER;
}

/* No watch tells when what was looked up changes. The longer a case has stood, the less often that is read again. */
static Usec lookup_interval(const Case *item) {
    return item->due_since ? MIN(item->turn_began - item->due_since, LONGEST_LOOKUP_INTERVAL) : 0;
}

static bool is_put_off(const Case *item, const Verdict *verdict, Usec now) {
    return verdict->action == item->last_action && now < item->retry_at;
}

/* False while it waits for a lookup, whose answer puts it on the agenda again. */
static bool judge_case(const Agenda *agenda, Case *item, const Object *object, Verdict *ret) {
    const Cluster *cluster = agenda->cluster;
    if (!item->turn_began)
        item->turn_began = clock_boot();

    Reads reads = { .since = MAX(item->turn_began - lookup_interval(item) / 2, agenda->review_began) };
    const JudgeOptions options = { .reads = agenda->handler ? &reads : NULL };
    *ret = judge_object(agenda->judge, object, options);

    /* Before a write, lookups from an earlier turn are made again. */
    bool writes = ret->outcome == OUTCOME_DUE && !ret->dry_run && isempty(ret->obstacle) &&
                  !is_put_off(item, ret, cluster_now(cluster));
    if (writes && reads.oldest && reads.oldest < item->turn_began) {
        reads = (Reads){ .since = item->turn_began };
        *ret = judge_object(agenda->judge, object, options);
    }
    if (reads.oldest && ret->outcome == OUTCOME_WITHHELD)
        ret->recheck = MIN(ret->recheck, cluster_now(cluster) + MAX(lookup_interval(item), SHORTEST_LOOKUP_INTERVAL));
    return !reads.awaited;
}

Usec case_handle(Agenda *agenda, Case *item) {
    Cluster *cluster = agenda->cluster;
    Usec now = cluster_now(cluster);
    const Object *object = view_get(cluster->view, item->kind, item->uid);
    if (!object)
        return handle_gone(agenda, item);
    if (actions_lock(&agenda->remedies->actions, object))
        return now + LOCKED_RECHECK;

    Usec next = observe(agenda, object);
    Verdict verdict;
    if (!judge_case(agenda, item, object, &verdict))
        return next;
    if (verdict.outcome == OUTCOME_DUE && agenda->node_counts_changed) {
        agenda_count_nodes(agenda);
        return WAKE_NOW;
    }
    next = MIN(next, verdict.recheck);
    count_verdict(cluster, object, &verdict);
    if (as_node(object) && as_node(object)->ready == READY_TRUE && verdict.outcome == OUTCOME_HEALTHY &&
        is_in_full_view(cluster, object))
        note_node_back(cluster, as_node(object));

    bool due = verdict.outcome == OUTCOME_DUE || verdict.outcome == OUTCOME_WITHHELD;
    /* Whether a failure is shared depends on other workloads, which may still be on the agenda or await review. */
    item->judged_once = due && kind_is_workload(item->kind) && (!item->judged_once || agenda->n_unreviewed > 0);
    if (item->judged_once)
        return WAKE_AFTER_CHANGES;

    if (!due || !item->due_since)
        item->due_since = due ? item->turn_began : 0;
    item->turn_began = 0;

    if (due && is_put_off(item, &verdict, now))
        return MIN(next, item->retry_at);
    if (!due && verdict.outcome != OUTCOME_WAITING)
        close_case(agenda, item, is_in_full_view(cluster, object) && !denial_stands(cluster, item->uid));
    remember(item, &verdict);
    bool outdated = item->outdated && streq(item->outdated, object_version(object)) && !item->failing;
    if (!agenda->handler)
        return next;
    /* An approval is for the trouble as the operator saw it. */
    if (!due && is_in_full_view(cluster, object))
        episodes_drop_approval(cluster->episodes, item->uid);
    if (agenda->handler->warn)
        agenda->handler->warn(agenda, item, object, &verdict);
    if (due && !outdated)
        agenda->handler->carry_out(agenda, item, object, &verdict);
    if (!agenda->handler->annotate || !as_workload(object) || actions_lock(&agenda->remedies->actions, object) ||
        !is_in_full_view(cluster, object))
        return next;
    Usec again = agenda->handler->annotate(agenda, item, as_workload(object));
    return MIN(next, again);
}

void case_note_outdated(void *agenda, const Action *action) {
    Uid uid = uid_parse(action->record->uid);
    Case *item = set_get(&((Agenda *)agenda)->cases, &uid);
    if (item)
        atom_set(&item->outdated, action->record->detail.intent.version);
}

void case_note_ended(void *userdata, const Action *ended, Ending ending) {
    Agenda *agenda = userdata;
    const Record *record = ended->record;
    /* An action that was not done has given its quota back, so another may now go ahead. */
    if (ending != ENDING_DONE && !ended->ordered)
        agenda_note_change(agenda, CHANGE_QUOTA);
    if (ending == ENDING_FAILED && !ended->ordered)
        count_failure(agenda->cluster, record);
    if (!record->uid || ended->order.dry_run || ended->continued)
        return;

    if (ending == ENDING_DONE || ended->sends > ended->too_late)
        episodes_drop_approval(agenda->cluster->episodes, uid_parse(record->uid));

    ActionType action = action_due_as(ended);
    Case *item = agenda_add(agenda, record->kind, uid_parse(record->uid));
    Usec pause = NEVER;

    if (ending == ENDING_DONE) {
        item->outcome = OUTCOME_IGNORED;
        item->failures = 0;
        /* A deletion shows as a change before the object goes. */
        if (action != ACTION_FORCE_DELETE && action != ACTION_DELETE_NODE)
            pause = VIEW_LAG;
        /* A release leaves the generation as it is, so only the version tells that the view has yet to show it. */
        if (kind_is_workload(record->kind)) {
            atom_set(&item->annotated, record->detail.intent.version);
            item->annotated_at = cluster_now(agenda->cluster);
        }
    } else if (ending == ENDING_FAILED)
        pause = MIN(SECOND << (2 * MIN(item->failures, 8)), LONGEST_RETRY);
    else
        pause = MIN(SECOND << MIN(item->failures, 8), LONGEST_SECOND_TRY);

    if (ending == ENDING_FAILED && action_does(action, CUTS_POWER))
        pause = MAX(pause, SHORTEST_FENCE_RETRY);

    item->failures += ending != ENDING_DONE;
    item->failing = ending == ENDING_FAILED;
    item->last_action = action;
    item->retry_at = agenda->repeats ? usec_add(cluster_now(agenda->cluster), pause) : NEVER;
}
