/* The retries and repairs that were under way when their rule was made a dry run, or removed. */
#include "base/text.h"
#include "judge/facts.h"
#include "judge/repair_copy.h"
#include "monitor/health.h"

static void add_retry(const Cluster *cluster, const WorkloadMemory *memory, json_object *unfinished) {
    const Object *object = view_get(cluster->view, memory->kind, memory->uid);
    const Record *hold = memory->hold;
    /* Without the Lease, a hold that has no record here is another host's to finish. */
    if (!hold && !(object && cluster->config->leader_elect))
        return;
    const char *namespace = object ? object->namespace : hold->namespace, *name = object ? object->name : hold->name;
    char *const *namespaces = cluster->config->namespaces;
    bool watched =
        (cluster_kinds(cluster) & BIT(memory->kind)) && (!namespaces || strv_contains(namespaces, namespace));
    if (watched && !(object && workload_is_held(as_workload(object), memory) && !as_workload(object)->stopped &&
                     judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ 0 }).dry_run))
        return;

    int32_t replicas = marks_retry_replicas(&memory->marks, memory->kind);
    CLEANUP_FREE char *state = kind_is(memory->kind, SCALED)
                                   ? xasprintf("at %d of %d replicas", replicas, memory->marks.previous_replicas)
                                   : xstrdup("resumed");
    CLEANUP_FREE char *text = xasprintf("%s %s/%s was being retried, and stays %s, since no live rule covers it. To "
                                        "end that: reapctl restore %s/%s -n %s --cluster %s",
                                        kind_info(memory->kind)->name, namespace, name, state,
                                        kind_info(memory->kind)->label, name, namespace, cluster->name);
    json_set_string(unfinished, format_uid(memory->uid).text, text);
}

static void add_repair(const Cluster *cluster, const Node *node, json_object *unfinished) {
    const Repair *repair = &node->repair;
    const Policy *policy = repair_policy(cluster, node);
    /* While any rule is live, a repair without its own is undone or ends in quarantine. */
    bool live = repair->by                          ? !cluster->read_only
                : streq(policy->name, repair->rule) ? !cluster_dry_run(cluster, policy)
                                                    : cluster_is_live(cluster);
    if (live || repair->step == REPAIR_QUARANTINED || !repair_is_known(cluster, node))
        return;
    CLEANUP_FREE char *text =
        xasprintf("the repair of node %s stays at the step %s, since no live rule covers it%s. To end that: reapctl "
                  "restore node/%s --cluster %s",
                  node->object.name, repair_step_name(repair->step),
                  repair_may_have_left_off(repair) ? ". The machine may be off" : "", node->object.name, cluster->name);
    json_set_string(unfinished, format_uid(node->object.uid).text, text);
}

json_object *cluster_unfinished(const Cluster *cluster) {
    json_object *unfinished = json_new_object();
    const WorkloadMemory *memory;
    SET_FOREACH(memory, tracker_workloads(cluster->tracker))
        if (marks_show_retry(&memory->marks))
            add_retry(cluster, memory, unfinished);
    const Node *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE))
        if (node->repair.step)
            add_repair(cluster, node, unfinished);
    return unfinished;
}
