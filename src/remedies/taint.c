/* The out-of-service taint: adding it to a node that is off, and taking it away when the node is back. An annotation
 * beside it tells every host that reapd put it there, and why. */
#include "remedies/remedy.h"

static void read_lease(const Action *action, Fetch *fetch) {
    fetch_get(fetch, KIND_LEASE, NODE_LEASE_NAMESPACE, action->record->name);
}

static char *sign_of_life(const Node *node, const Lease *lease, Usec now) {
    if (node->ready == READY_TRUE)
        return xstrdup("it is Ready");
    if (lease && now - usec_of(lease->renewed) < lease_lifetime(lease->duration))
        return xasprintf("it renewed its Lease %s ago", format_duration(MAX(now - usec_of(lease->renewed), 0)).text);
    if (node->ready == READY_FALSE)
        return xstrdup("it reports Ready=False itself");
    return NULL;
}

void write_taint(Action *action, const Node *node) {
    Usec now = cluster_now(cluster_of(action));
    json_object *patch = write_patch(action, &node->object);
    json_object *annotations = patch_annotations(patch);
    json_set_string(annotations, OFF_KEY, action->record->reason);
    json_set_time(annotations, OFF_AT_KEY, now);
    json_set_string(annotations, INTENT_KEY, action->record->detail.intent.token);

    if (node->repair.step) {
        Repair repair = node->repair;
        bool ours = !action->ordered && !repair.found_off;
        repair.step = repair.step == REPAIR_QUARANTINED ? repair.step : ours ? REPAIR_OFF : REPAIR_LEFT_OFF;
        repair.since = now;
        repair.powered_on = false;
        patch_repair(action, node, &repair);
    }

    /* A merge patch replaces the whole list. */
    json_object *taints = taints_to_json(node, OUT_OF_SERVICE_TAINT);
    json_set(json_set(patch, "spec", json_new_object()), "taints", taints);
    json_object *taint = json_append(taints, json_new_object());
    json_set_string(taint, "key", OUT_OF_SERVICE_TAINT);
    json_set_string(taint, "value", "nodeshutdown");
    json_set_string(taint, "effect", "NoExecute");
    json_set_time(taint, "timeAdded", now);
}

static char *plan_taint(Action *action, const View *fresh, const Object *object) {
    Record *record = action->record;
    if (!object || (record->uid && !action_concerns(action, object)))
        return xstrdup("there is no such node");

    Usec now = cluster_now(cluster_of(action));
    const Lease *lease = as_lease(view_find(fresh, KIND_LEASE, NODE_LEASE_NAMESPACE, object->name));
    if (lease && lease->object.damaged)
        return xstrdup(LEASE_UNDECODED);
    CLEANUP_FREE char *sign = sign_of_life(as_node(object), lease, now);
    if (sign)
        return xasprintf("its kubelet is alive: %s. A machine that is off turns Unknown within a minute", sign);

    write_taint(action, as_node(object));
    text_setf(&record->message, "%s off, so its pods and volumes may move", record->reason);
    text_set(&record->detail.advice,
             "Keep the machine off until its pods have moved. reapd removes the taint once the node is Ready again");
    return NULL;
}

/* The operator's statement is a record of its own, and stands only once the taint does. */
static void taint_succeeded(Action *action) {
    Record *statement = record_copy(action->record);
    statement->id = 0;
    statement->action = ACTION_CONFIRM_OFF;
    text_setf(&statement->message, "%s confirmed that the machine is off", statement->actor);
    text_set(&statement->detail.advice, NULL);
    cluster_report(cluster_of(action), statement);
}

static void read_leftovers(const Action *action, Fetch *fetch) {
    fetch_pods_on(fetch, cluster_of(action), action->record->name);
    fetch_list(fetch, KIND_ATTACHMENT, NULL, NULL, NULL);
}

void write_untaint(Action *action, const Node *node) {
    json_object *patch = write_patch(action, &node->object);
    json_object *annotations = patch_annotations(patch);
    json_set(annotations, OFF_KEY, NULL);
    json_set(annotations, OFF_AT_KEY, NULL);
    json_set(annotations, INTENT_KEY, NULL);
    json_set(json_set(patch, "spec", json_new_object()), "taints", taints_to_json(node, OUT_OF_SERVICE_TAINT));
}

static char *plan_untaint(Action *action, const View *fresh, const Object *object) {
    char *why_not = action_confirm(action, fresh, object, NULL);
    if (!why_not)
        write_untaint(action, as_node(object));
    return why_not;
}

static bool untaint_landed(const Action *action, const Object *object) {
    return action_concerns(action, object) && !labels_get(as_node(object)->annotations, OFF_KEY);
}

const Step step_taint = {
    "taint",
    BIT(ACTION_TAINT),
    .read = read_lease,
    .plan = plan_taint,
    .landed = intent_is_on_node,
    .succeeded = taint_succeeded,
};
const Step step_untaint = { "untaint", BIT(ACTION_UNTAINT), .read = read_leftovers, .plan = plan_untaint,
                            .landed = untaint_landed };
