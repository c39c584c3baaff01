/* How far a repair has come, for status and for reapctl repair. */
#include "base/text.h"
#include "control/handlers.h"

json_object *describe_repair(const Cluster *cluster, const Node *node, Reads *reads) {
    Verdict verdict = judge_object(&member_of(cluster)->judge, &node->object, (JudgeOptions){ .reads = reads });
    bool goes_on = verdict.outcome == OUTCOME_WAITING || verdict.outcome >= OUTCOME_WITHHELD;
    json_object *json = json_new_object();
    json_set_string(json, "name", node->object.name);
    json_set_string(json, "step", repair_step_name(node->repair.step));
    json_set_time(json, "since", node->repair.since);
    json_set_time(json, "began", node->repair.began);
    json_set_string(json, "policy", node->repair.rule);
    json_set_string(json, "reason", node->repair.reason);
    json_set_string(json, "actor", or_else(node->repair.by, "reapd"));
    json_set_string(json, "next", goes_on ? action_name(verdict.action) : NULL);
    json_set_time(json, "due", goes_on ? verdict.due : NEVER);
    json_set_bool(json, "dry_run", goes_on && verdict.dry_run);
    json_set_string(json, "guard", guard_name(verdict.guard));
    json_set_string(json, "message", or_else(verdict.obstacle, verdict.finding));
    return json;
}

typedef struct Progress {
    int64_t first;
    json_object *records;
} Progress;

static int add_record(void *userdata, const Record *record) {
    const Progress *progress = userdata;
    if (record->id <= progress->first)
        return 1;
    if (record_is_open(record))
        return 0;
    CLEANUP_FREE char *sentence = record_sentence(record);
    json_set_string(json_append(progress->records, record_to_json(record)), "sentence", sentence);
    return 0;
}

void handle_progress(Call *call) {
    Target target = target_from_json(call->request);
    if (!target_is_whole(&target)) {
        call_fail(call, EXIT_USAGE, "name a node and its cluster");
        return;
    }
    const Cluster *cluster = call_cluster(call, target.cluster);
    if (!cluster)
        return;

    CLEANUP_JSON json_object *answer = json_new_object();
    const Node *node = as_node(view_find(cluster->view, KIND_NODE, NULL, target.name));
    json_set(answer, "repair", node && node->repair.step ? describe_repair(cluster, node, NULL) : NULL);
    json_set_bool(answer, "settled",
                  !cluster_stale(cluster, BIT(KIND_NODE), NULL) &&
                      !(node && actions_lock(&member_of(cluster)->remedies.actions, &node->object)));
    const RecordFilter filter = { .cluster = cluster->name, .kind = KIND_NODE, .name = target.name };
    Progress progress = { json_get_integer(call->request, "record", 0), json_set(answer, "records", json_new_array()) };
    if (store_each_record(cluster->store, &filter, add_record, &progress) < 0)
        call_fail(call, EXIT_FAILURE, "%s", store_read_error(cluster->store));
    else
        call_answer(call, MOVE(answer));
}
