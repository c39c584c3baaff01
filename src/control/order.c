/* Hands an operator's order to act. A refusal is an answer like any other, since the next order may yet succeed. */
#include "base/text.h"
#include "control/handlers.h"

void describe_outcome(json_object *outcome, const Record *record, const char *error) {
    bool speaks = record && !error;
    CLEANUP_FREE char *sentence = speaks ? record_sentence(record) : NULL;
    json_set_string(outcome, "result", record ? result_name(record->result) : "refused");
    json_set_string(outcome, "message", speaks ? sentence : error);
    json_set_count(outcome, "record", record && record->id ? record->id : -1);
    json_set_string(outcome, "advice", speaks ? record->detail.advice : NULL);
}

static void on_done(void *userdata, const Record *record, const char *error) {
    Call *call = userdata;
    if (!call_unhold(call))
        return;

    Target target = target_from_json(call->request);
    json_object *answer = target_to_json(&target);
    describe_outcome(answer, record, error);
    call_answer(call, answer);
}

void handle_order(Call *call) {
    Target target = target_from_json(call->request);
    ActionType action = parse_name(action_name, json_get_string(call->request, "action"));
    int64_t replicas = json_get_integer(call->request, "replicas", 0);
    bool known = ((action == ACTION_RESTORE || action == ACTION_RELEASE) && kind_is_workload(target.kind)) ||
                 (target.kind == KIND_NODE && (action == ACTION_RESTORE || action == ACTION_CONFIRM_OFF));
    if (!known || !target_is_whole(&target) || replicas < 0 || replicas > INT32_MAX) {
        call_fail(call, EXIT_USAGE, "that is not an order that reapd takes");
        return;
    }
    Cluster *cluster = call_cluster(call, target.cluster);
    if (!cluster)
        return;

    const Order order = {
        .action = action,
        .kind = target.kind,
        .namespace = target.namespace,
        .name = target.name,
        .record = json_get_integer(call->request, "record", 0),
        .replicas = (int32_t)replicas,
        .dry_run = json_get_bool(call->request, "dry_run"),
        .actor = call->actor,
        .reason = json_get_string(call->request, "reason"),
        .done = on_done,
        .userdata = call_hold(call),
    };
    remedy_order(&member_of(cluster)->remedies, &order);
}
