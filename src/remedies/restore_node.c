/* Undoing the removal of a node, or the statement that it is off. What the node has now is never overwritten. */
#include <errno.h>
#include <inttypes.h>

#include "judge/allocations.h"
#include "remedies/remedy.h"
#include "rules/rules.h"

static int find_undone(const Action *action, Record **ret) {
    const RecordFilter filter = {
        .id = action->order.record,
        .cluster = cluster_of(action)->name,
        .kind = KIND_NODE,
        .name = action->record->name,
        .actions = BIT(ACTION_DELETE_NODE) | (action->order.record ? BIT(ACTION_CONFIRM_OFF) | BIT(ACTION_TAINT) : 0),
        .results = BIT(RESULT_DONE),
    };
    return store_find_record(cluster_of(action)->store, &filter, ret);
}

static void read_nodes(UNUSED const Action *action, Fetch *fetch) {
    fetch_list(fetch, KIND_NODE, NULL, NULL, NULL);
}

static json_object *missing_labels(json_object *saved, Labels present) {
    json_object *missing = json_new_object();
    if (!saved)
        return missing;
    json_object_object_foreach(saved, key, value) {
        if (!labels_get(present, key))
            json_set(missing, key, json_object_get(value));
    }
    return missing;
}

static bool has_taint(const Node *node, json_object *saved) {
    ARRAY_FOREACH(taint, node->taints, node->n_taints)
        if (streq(taint->key, json_get_string(saved, "key")) && streq(taint->effect, json_get_string(saved, "effect")))
            return true;
    return false;
}

/* The node's own taints and those that it lacks, or NULL if it lacks none. */
static json_object *merged_taints(json_object *saved, const Node *node) {
    CLEANUP_JSON json_object *taints = taints_to_json(node, NULL);
    json_object *taint;
    JSON_FOREACH(taint, saved)
        if (!has_taint(node, taint))
            json_append(taints, json_object_get(taint));
    return json_length(taints) > node->n_taints ? MOVE(taints) : NULL;
}

static void set_if_filled(json_object *parent, const char *key, json_object *members) {
    if (json_object_object_length(members) > 0)
        json_set(parent, key, members);
    else
        json_object_put(members);
}

/* What SAVED has and NODE lacks, but for the pod range, as the parts of a Node. */
static void add_missing(json_object *metadata, json_object *spec, json_object *saved, const Node *node) {
    set_if_filled(metadata, "labels", missing_labels(json_get_object(saved, "labels"), node->object.labels));
    set_if_filled(metadata, "annotations", missing_labels(json_get_object(saved, "annotations"), node->annotations));

    json_object *taints = merged_taints(json_get_array(saved, "taints"), node);
    if (taints)
        json_set(spec, "taints", taints);
    if (!node->provider_id && json_get_string(saved, "providerID"))
        json_set_string(spec, "providerID", json_get_string(saved, "providerID"));
    if (!node->cordoned && json_get_bool(saved, "unschedulable"))
        json_set_bool(spec, "unschedulable", true);
}

static bool lacks_something(json_object *saved, const Node *node) {
    CLEANUP_JSON json_object *missing = json_new_object();
    add_missing(missing, missing, saved, node);
    return json_object_object_length(missing) > 0;
}

/* Whatever the removal's reason was, restoring does not mend it. */
static const char *lasting_cause(const Record *removal) {
    if (streq(removal->reason, reap_name(REAP_TAINTED)))
        return "keeps the taint that UnhealthyTaints lists";
    return streq(removal->reason, reap_name(REAP_EMPTY)) ? "stays empty" : NULL;
}

/* docs/nodes.md has what a real kubelet does in each case. */
static char *advise(const Node *present, const Record *removal, bool gets_taints, json_object *ranges,
                    char *const *taken) {
    CLEANUP_STRV char **advice = NULL;
    if (!present)
        strv_add(&advice,
                 "If the machine is off, start it. If it kept running, restart its kubelet and its network "
                 "plugin: the node turns Ready without that, but lacks its CSINode and the plugin's addresses");
    else if (gets_taints && present->ready == READY_TRUE)
        strv_addf(&advice,
                  "Pods that came while it lacked its taints may stay. To list them: kubectl get "
                  "pods -A --field-selector spec.nodeName=%s",
                  present->object.name);

    STRV_FOREACH(sentence, taken)
        strv_add(&advice, *sentence);
    const char *range = json_length(ranges) ? json_object_get_string(json_object_array_get_idx(ranges, 0)) : NULL;
    if (range && present && present->pod_cidrs && !strv_contains(present->pod_cidrs, range))
        strv_addf(&advice,
                  "Its pod range is now %s, not %s, and cannot be changed: reboot the machine if "
                  "it still has pods or routes in the old range",
                  present->pod_cidrs[0], range);

    const char *cause = or_else(lasting_cause(removal), present ? NULL : "stays not Ready");
    if (cause)
        strv_addf(&advice, "If it %s, reapd removes it again after a day", cause);
    return strv_join(advice, ". ");
}

static char *plan_return(Action *action, const View *fresh, const Node *present, const Record *removal) {
    static const Node blank = { 0 };
    const Node *node = present ? present : &blank;
    if (!removal->detail.node)
        return xasprintf("record %" PRId64 " is damaged: it does not say what the node had", removal->id);
    if (node->object.deleted)
        return xstrdup("it is still being deleted: finalizers hold it. Try again when it is gone");

    CLEANUP_STRV char **taken = NULL;
    CLEANUP_JSON json_object *saved =
        without_allocations(removal->detail.node, removal->name, view_all(fresh, KIND_NODE), &taken);
    json_object *ranges = json_get_array(saved, "podCIDRs");
    bool gets_range = json_length(ranges) && !node->pod_cidrs;
    bool lacks = gets_range || lacks_something(saved, node);
    if (present && !lacks && action->ordered)
        return xasprintf("it is there, and has all that record %" PRId64 " saved for it", removal->id);

    json_object *body = present ? write_patch(action, &present->object) : write_create(action);
    json_object *metadata = json_get_object(body, "metadata"), *spec = json_set(body, "spec", json_new_object());
    add_missing(metadata, spec, saved, node);
    json_set_time(patch_annotations(body), RESTORED_AT_KEY, cluster_now(cluster_of(action)));
    if (gets_range) {
        action->record->detail.intent.range = true;
        json_set(spec, "podCIDR", json_object_get(json_object_array_get_idx(ranges, 0)));
        json_set(spec, "podCIDRs", json_object_get(ranges));
    }

    Record *record = action->record;
    json_replace(&record->detail.node, json_object_get(saved));
    /* For power_on_if_fenced. */
    if (was_fenced(removal))
        json_set_string(json_get_object(saved, "annotations"), OFF_KEY, FENCED);
    CLEANUP_FREE char *advice = advise(present, removal, json_get_array(spec, "taints"), ranges, taken);
    text_set(&record->detail.advice, or_else(advice, NULL));
    const char *again =
        lacks ? "it had registered again, and got back what it lacked" : "it had registered again, and lacked nothing";
    text_setf(&record->message, "%s, from record %" PRId64, present ? again : "made it again", removal->id);
    return NULL;
}

static char *plan(Action *action, const View *fresh, const Object *object) {
    const Node *node = as_node(object);
    char *why_not = action->ordered ? NULL : action_confirm(action, fresh, object, NULL);
    if (why_not)
        return why_not;
    CLEANUP(record_freep) Record *undone = NULL;
    int r = find_undone(action, &undone);
    if (r < 0 && r != -ENOENT)
        return xstrdup(store_read_error(cluster_of(action)->store));
    if (action->order.replicas)
        return xstrdup("a node has no replicas: leave out --replicas");
    if (!undone && action->order.record)
        return xasprintf("record %" PRId64 " is no removal or confirm-off that was done, and it is not under repair",
                         action->order.record);

    bool removed = undone && undone->action == ACTION_DELETE_NODE;
    bool declared_off = node && !object->deleted && labels_get(node->annotations, OFF_KEY);
    if (removed && (action->order.record || !declared_off)) {
        action->record->detail.hold = undone->id;
        return plan_return(action, fresh, node, undone);
    }
    if (!declared_off || (action->order.record && !uid_equal(object->uid, uid_parse(undone->uid))))
        return xstrdup(undone ? "it no longer counts as off"
                              : "reapd has not removed it, and it does not count as off");

    write_untaint(action, node);
    text_set(&action->record->message, "it no longer counts as off, and has lost the out-of-service taint");
    return NULL;
}

static bool landed(const Action *action, const Object *object) {
    json_object *saved = action->record->detail.node;
    if (!saved)
        return step_untaint.landed(action, object);
    if (!object || streq(object_version(object), action->record->detail.intent.version))
        return false;
    /* The record may have more than was sent, such as the mark of a fence. */
    CLEANUP_JSON json_object *sent = without_allocations(saved, object->name, &(Set){ 0 }, NULL);
    return !lacks_something(sent, as_node(object)) &&
           (as_node(object)->pod_cidrs || !action->record->detail.intent.range);
}

static bool intercept(Action *action, const View *fresh, const Object *object) {
    if (action->uncertain || !object || !as_node(object)->repair.step || object->deleted)
        return restore_is_power_on(action, fresh, object);
    action_set_step(action, &step_undo_repair);
    return false;
}

const Step step_restore_node = {
    "restore-node",
    BIT(ACTION_RESTORE),
    KIND_NODE,
    .read = read_nodes,
    .plan = plan,
    .landed = landed,
    .succeeded = power_on_if_fenced,
    .intercept = intercept,
};

const Step step_restore_registered_node = {
    "restore-registered-node", BIT(ACTION_RESTORE), KIND_NODE,        REASON_REGISTERED,
    .read = read_nodes,        .plan = plan,        .landed = landed,
};
