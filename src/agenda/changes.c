/* Which verdicts a change in the view can alter. */
#include "agenda/private.h"

#include "base/text.h"
#include "judge/facts.h"

static void add_object(Agenda *agenda, const Object *object) {
    if (object)
        agenda_add(agenda, object->kind, object->uid);
}

static void add_workload_of(Agenda *agenda, const Object *object) {
    const Workload *workload = object ? view_workload_of(agenda->cluster->view, object) : NULL;
    if (workload)
        add_object(agenda, &workload->object);
}

static void add_node_of(Agenda *agenda, const Pod *pod) {
    if (pod && pod->node)
        add_object(agenda, view_find(agenda->cluster->view, KIND_NODE, NULL, pod->node));
}

/* All that the verdict on its node rests on. */
static bool same_place(const Pod *before, const Pod *after) {
    return before && after && before->node == after->node && before->finished == after->finished &&
           before->object.owner == after->object.owner && before->object.damaged == after->object.damaged &&
           same_opt_out(&before->object, &after->object) && before->roles == after->roles &&
           before->csi_controller == after->csi_controller && pod_is_workload(before) == pod_is_workload(after) &&
           pod_extras(before)->storage_system == pod_extras(after)->storage_system &&
           pod_extras(before)->foreign.protection == pod_extras(after)->foreign.protection;
}

static void note_pod(Agenda *agenda, const Pod *before, const Pod *after) {
    bool moved = !same_place(before, after);
    if (before && pod_waits_for_certain_nodes(before) && (moved || after->object.deleted))
        agenda_note_change(agenda, CHANGE_WAITING_PODS);
    /* A drain waits for its pods to be evicted. */
    const Object *node =
        after && after->object.deleted ? view_find(agenda->cluster->view, KIND_NODE, NULL, after->node) : NULL;
    if (node && as_node(node)->repair.step)
        add_object(agenda, node);
    /* Most changes are to a healthy pod that stays healthy. */
    if (!moved && !pod_detail(before) && !pod_detail(after))
        return;

    const Pod *pod = after ? after : before;
    if (pod->object.deleted)
        add_object(agenda, &pod->object);
    add_workload_of(agenda, &pod->object);
    if (!moved)
        return;

    add_node_of(agenda, pod);
    agenda->node_counts_changed |= pod->roles != 0;
    if (before && after)
        add_workload_of(agenda, &before->object);
}

static void note_node(Agenda *agenda, const Node *before, const Node *after) {
    const Node *node = after ? after : before;
    add_object(agenda, &node->object);
    agenda->node_counts_changed |=
        before && after && node_is_troubled(agenda->cluster, before) != node_is_troubled(agenda->cluster, after);
    if (before && after && before->ready == after->ready && before->n_taints == after->n_taints &&
        before->annotations == after->annotations && before->object.labels == after->object.labels &&
        before->system_uuid == after->system_uuid && before->machine_id == after->machine_id &&
        strv_equal(before->addresses, after->addresses))
        return;

    agenda->node_counts_changed = true;
    for (const Pod *pod = view_pods_on(agenda->cluster->view, node->object.name); pod;
         pod = LIST_NEXT(pod, neighbours)) {
        if (pod->object.deleted)
            add_object(agenda, &pod->object);
        add_workload_of(agenda, &pod->object);
    }
}

static void note_lease(Agenda *agenda, const Object *lease) {
    const Node *node = as_node(view_find(agenda->cluster->view, KIND_NODE, NULL, lease->name));
    if (node && node_is_unhealthy(node))
        add_object(agenda, &node->object);
}

static void note_namespace(Agenda *agenda, const Object *before, const Object *after) {
    agenda->identity_changed = true;
    if (before && after && !facts_equal(before, after))
        agenda_review(agenda);
    else
        agenda_note_change(agenda, CHANGE_GAPS);
}

void agenda_note(Agenda *agenda, const Object *before, const Object *after) {
    const Object *object = after ? after : before;
    tracker_note(agenda->cluster->tracker, before, after, cluster_now(agenda->cluster));
    if (agenda->review_asked || !object)
        return;

    /* An opt-out on a workload covers its pods, and so their nodes. */
    if (before && !same_opt_out(before, after ? after : &(const Object){ 0 }) && (BIT(object->kind) & OWNER_KINDS))
        agenda_review(agenda);

    if (object->kind == KIND_POD)
        note_pod(agenda, as_pod(before), as_pod(after));
    else if (object->kind == KIND_NODE)
        note_node(agenda, as_node(before), as_node(after));
    else if (object->kind == KIND_NAMESPACE)
        note_namespace(agenda, before, after);
    else if (object->kind == KIND_LEASE)
        note_lease(agenda, object);
    else if (object->kind == KIND_ATTACHMENT && !after)
        add_object(agenda, view_find(agenda->cluster->view, KIND_NODE, NULL, ((const Attachment *)before)->node));
    else if (kind_is_workload(object->kind))
        add_object(agenda, object);
    else if (kind_is(object->kind, INTERMEDIATE)) {
        add_workload_of(agenda, before);
        add_workload_of(agenda, after);
    }

    /* Most updates, such as those of an autoscaler's status, change nothing that reapd keeps. */
    Mask guards = guards_woken_by(0, BIT(object->kind));
    if (guards && !facts_equal(before, after))
        agenda_review_guards(agenda, guards);
    if (before && before->damaged)
        agenda_note_change(agenda, CHANGE_GAPS);
}
