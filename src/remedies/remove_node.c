/* Removing a node, and taking finalizers off a node. */
#include "remedies/remedy.h"

/* Counted before the write leaves. A node that is still there is not counted twice. */
static char *plan_delete_node(Action *action, const View *fresh, const Object *object) {
    Cluster *cluster = cluster_of(action);
    char *why_not = plan_delete(action, fresh, object);
    if (!why_not && !streq(action->record->reason, reap_name(REAP_EMPTY)))
        note_node_removal(cluster->quotas, object->name, !tracker_node_roles(cluster->tracker, fresh, as_node(object)),
                          cluster_now(cluster));
    return why_not;
}

static bool node_is_going(const Action *action, const Object *object) {
    return !action_concerns(action, object) || object->deleted;
}

static char *plan_finalizers(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;

    CLEANUP_STRV char **removed = removable_finalizers(verdict.policy, as_node(object));
    json_replace(&action->record->detail.finalizers, json_new_strv(removed));

    /* A merge patch replaces the whole list. */
    json_object *kept =
        json_set(json_get_object(write_patch(action, object), "metadata"), "finalizers", json_new_array());
    STRV_FOREACH(finalizer, as_node(object)->finalizers)
        if (!strv_contains(removed, *finalizer))
            json_append(kept, json_new_string(*finalizer));
    return NULL;
}

static bool finalizers_are_gone(const Action *action, const Object *object) {
    json_object *removed;
    JSON_FOREACH(removed, action->record->detail.finalizers)
        if (action_concerns(action, object) &&
            strv_contains(as_node(object)->finalizers, json_object_get_string(removed)))
            return false;
    return true;
}

const Step step_delete_node = { "delete-node", BIT(ACTION_DELETE_NODE), .plan = plan_delete_node,
                                .landed = node_is_going };
const Step step_remove_finalizers = { "remove-finalizers", BIT(ACTION_REMOVE_FINALIZERS), .plan = plan_finalizers,
                                      .landed = finalizers_are_gone };
