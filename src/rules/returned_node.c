/* A node that was off is back: its out-of-service taint goes once nothing from before is left on it. */
#include "rules/checklist.h"

static bool is_from_before(const Object *object, const Facts *facts) {
    return usec_of(object->created) <= facts->node_memory.declared_off;
}

/* Static pods stay, and so do those of DaemonSets and all others that tolerate the taint. */
static const Object *old_pod(const Facts *facts) {
    for (const Pod *pod = facts->pods; pod; pod = LIST_NEXT(pod, neighbours))
        if (pod_is_workload(pod) && !pod->finished && !pod_outlasts_taint(pod) && is_from_before(&pod->object, facts))
            return &pod->object;
    return NULL;
}

/* A pod that stays keeps one for each of its claims. One that cannot be read may be to this node. */
static const Object *old_attachment(const Facts *facts) {
    size_t kept = 0;
    for (const Pod *pod = facts->pods; pod; pod = LIST_NEXT(pod, neighbours))
        if (pod_outlasts_taint(pod))
            kept += strv_length(pod_extras(pod)->claims) + pod->ephemeral_claim;

    const Attachment *attachment;
    SET_FOREACH(attachment, facts->attachments)
        if ((attachment->object.damaged || streq(attachment->node, facts->object->name)) &&
            is_from_before(&attachment->object, facts) && kept-- == 0)
            return &attachment->object;
    return NULL;
}

const Object *left_from_before(const Facts *facts) {
    const Object *pod = old_pod(facts);
    return pod || !facts->attachments ? pod : old_attachment(facts);
}

static void check_gone(Checklist *list, const Facts *facts, const char *name, const Object *left) {
    if (left)
        check_that(list, false, OUTCOME_WAITING, name, NULL,
                   "it is Ready again, and stays tainted until %s %s is gone. To end that now: reapctl restore node/%s "
                   "--cluster %s",
                   kind_info(left->kind)->name, left->name, facts->object->name, facts->cluster);
    else
        check_that(list, true, OUTCOME_WAITING, name, NULL, "none is left");
}

Verdict rule_returned_node(const Facts *facts, Checks *checks) {
    Checklist list = checklist_begin(facts, NULL, ACTION_UNTAINT, checks);
    list.verdict.reason = "ready";
    check_gone(&list, facts, "old pods", old_pod(facts));
    if (facts->attachments)
        check_gone(&list, facts, "old attachments", old_attachment(facts));
    return checklist_end(
        &list, facts->node_memory.since, "Ready again, with its old pods %s",
        facts->attachments
            ? "and attachments gone"
            : "gone. The taint goes once its old volume attachments are too: kubectl get volumeattachments");
}

/* At once: a new node keeps pods off until it is Ready, and so its taints come before they do. */
Verdict rule_registered_node(const Facts *facts, Checks *checks) {
    Checklist list = checklist_begin(facts, facts->removed_by, ACTION_RESTORE, checks);
    list.verdict.reason = REASON_REGISTERED;
    check_opt_out(&list);
    return checklist_end(&list, facts->now, "reapd removed it, and the same machine has registered again");
}
