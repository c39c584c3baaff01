/* What the guards window and approval need to know. */
#include "judge/facts.h"

#include "base/text.h"

static int take_id(void *id, const Record *record) {
    *(int64_t *)id = record->id;
    return 1;
}

static int take_id_if_asking(void *id, const Record *record) {
    return record->guard == GUARD_APPROVAL ? take_id(id, record) : 0;
}

int64_t find_approval_request(const Cluster *cluster, Uid uid, ActionType action) {
    const UidText text = format_uid(uid);
    const RecordFilter filter = {
        .cluster = cluster->name, .uid = text.text, .actions = BIT(action), .results = BIT(RESULT_WITHHELD)
    };
    int64_t id = 0;
    if (episode_asks(episodes_get(cluster->episodes, uid), action))
        (void)store_each_record(cluster->store, &filter, take_id_if_asking, &id);
    return id;
}

/* A node that reapd has deleted loses its finalizers, and one that it may have powered off gets its taint. */
static bool finishes_own_work(const Cluster *cluster, const Facts *facts, ActionType action) {
    const UidText uid = format_uid(facts->object->uid);
    bool fences = action_does(action, CUTS_POWER);
    const RecordFilter filter = {
        .cluster = cluster->name,
        .uid = uid.text,
        .actions = BIT(fences ? action : ACTION_DELETE_NODE),
        .results = BIT(RESULT_DONE) | BIT(RESULT_UNKNOWN),
        .since = fences ? MAX(facts->node_memory.since, facts->powered_on) + facts->wall - facts->now : 0,
    };
    int64_t id = 0;
    return (fences || action_does(action, FINISHES_DELETION)) &&
           store_each_record(cluster->store, &filter, take_id, &id) > 0;
}

void gather_consent(const Cluster *cluster, const Verdict *verdict, bool under_way, Facts *facts) {
    const Policy *policy = verdict->policy;
    const Workload *workload = as_workload(facts->object);
    const Episode *episode = episodes_get(cluster->episodes, facts->object->uid);
    const char *denied_by = episode ? episode->denied_by : NULL;
    facts->wall = cluster_wall(cluster) + MAX(facts->now - cluster_now(cluster), 0);

    bool begins = policy && (policy->approve || policy->window || denied_by) && !under_way &&
                  verdict->phase == PHASE_BEGINS && !(workload && workload_is_held(workload, facts->memory)) &&
                  !finishes_own_work(cluster, facts, verdict->action);
    bool approved = episode_approver(episode, verdict->action);
    facts->beginning = begins ? policy : NULL;
    facts->denied_by = begins ? denied_by : NULL;
    facts->needs_approval = begins && policy->approve && !verdict->dry_run && !approved;
    facts->asking = begins ? find_approval_request(cluster, facts->object->uid, verdict->action) : 0;
}
