/* Deletes the outdated pod or the old Job that keeps a workload from running. The record is the workload's. */
#include "remedies/remedy.h"

static char *plan(Action *action, const View *fresh, const Object *object) {
    Verdict verdict;
    char *why_not = action_confirm(action, fresh, object, &verdict);
    if (why_not)
        return why_not;
    UidText child = format_uid(verdict.child->uid);
    if (action->record->detail.child && !streq(action->record->detail.child, child.text))
        return xstrdup("another pod or Job is now in the way");
    text_set(&action->record->detail.child, child.text);
    write_delete_child(action, object, verdict.child);
    return NULL;
}

/* The watch tells. If it lags, the record stays open until a later read. */
static bool landed(const Action *action, const Object *object) {
    const View *view = cluster_of(action)->view;
    Kind kind = action->record->action == ACTION_DELETE_JOB ? KIND_JOB : KIND_POD;
    const Object *child = view_get(view, kind, uid_parse(action->record->detail.child));
    return action_concerns(action, object) && !cluster_stale(cluster_of(action), BIT(kind), object->namespace) &&
           (!child || child->deleted);
}

const Step step_unblock = {
    "unblock",        BIT(ACTION_REPLACE_POD) | BIT(ACTION_DELETE_JOB), .read = read_workload_pods, .plan = plan,
    .landed = landed,
};
