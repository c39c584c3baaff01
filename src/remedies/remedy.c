#include "remedies/remedy.h"

#include "base/host.h"

Action *remedy_new(Remedies *remedies, Record *record, const Step *step) {
    /* Each host numbers its own records, so the command that undoes this one works only here. */
    if (remedies->cluster->config->leader_elect)
        text_set(&record->detail.host, host_name().nodename);
    return action_new(&remedies->actions, sizeof(Remedy), record, step);
}

Action *action_continue(Action *action, const Step *step) {
    const Record *before = action->record;
    Record *record = record_new((ActionType)__builtin_ctzll(step->actions), RESULT_UNKNOWN);
    record->kind = before->kind;
    record->name = xstrdup(before->name);
    record->policy = xstrdup(before->policy);
    record->reason = xstrdup(step->reason);
    text_set(&record->actor, before->actor);
    record->detail.hold = before->id;

    Action *next = remedy_new(remedies_of(action), record, step);
    next->ordered = action->ordered;
    next->order = (Order){ .done = MOVE(action->order.done), .userdata = action->order.userdata };
    action_lock(next);
    action->continued = next->continues = true;
    return next;
}

const Object *action_object(const Action *action) {
    return view_get(cluster_of(action)->view, action->record->kind, uid_parse(action->record->uid));
}

/* NULL if VERDICT still asks for this action, and this host may take it. */
static char *objection(const Action *action, const Verdict *verdict) {
    if (verdict->outcome != OUTCOME_DUE || verdict->action != action_due_as(action))
        return xasprintf("it is no longer due: %s", or_else(verdict->obstacle, verdict->finding));
    if (verdict->dry_run || !record_is_of(action->record, verdict->policy))
        return xstrdup("another policy, or a dry run, now decides");
    return isempty(verdict->obstacle) ? NULL : xstrdup(verdict->obstacle);
}

char *action_confirm(Action *action, const View *fresh, const Object *object, Verdict *ret) {
    if (!action_concerns(action, object))
        return xstrdup("it was already gone");
    Verdict verdict =
        judge_object(remedies_of(action)->judge, object, (JudgeOptions){ .fresh = fresh, .quota_paid = true });
    char *why_not = objection(action, &verdict);
    if (!why_not)
        describe_verdict(action->record, cluster_of(action), fresh, object, &verdict);
    if (ret)
        *ret = verdict;
    return why_not;
}

bool action_is_still_due(Action *action) {
    const Object *object = action_object(action);
    if (!object)
        return false;
    Verdict verdict = judge_object(remedies_of(action)->judge, object, (JudgeOptions){ .quota_paid = true });
    CLEANUP_FREE char *why_not = objection(action, &verdict);
    return !why_not;
}

void action_report_withheld(const Action *action, Guard guard, const char *why) {
    Cluster *cluster = cluster_of(action);
    const Object *object = action_object(action);
    if (!object || !episodes_first(cluster->episodes, object, action->record->action, guard))
        return;

    Record *record = record_copy(action->record);
    record->id = 0;
    record_setback(record, RESULT_WITHHELD, guard, why);
    cluster_report(cluster, record);
}

char *plan_delete(Action *action, const View *fresh, const Object *object) {
    char *why_not = action_confirm(action, fresh, object, NULL);
    if (!why_not)
        write_delete(action, object);
    return why_not;
}

bool intent_is_on_node(const Action *action, const Object *object) {
    return action_concerns(action, object) &&
           streq(labels_get(as_node(object)->annotations, INTENT_KEY), action->record->detail.intent.token);
}

void fetch_namespaces(Fetch *fetch, const Action *action) {
    const char *own = action->record->namespace;
    char *const *identifying = identity_namespaces(cluster_of(action)->config->namespaces);
    /* One namespace is proof enough, and another that is gone or forbidden must not stand in the way. */
    bool identifies = strv_contains(identifying, own);
    STRV_FOREACH(name, identifies ? NULL : identifying)
        fetch_get(fetch, KIND_NAMESPACE, NULL, *name);
    if (identifies || (own && !action->ordered))
        fetch_get(fetch, KIND_NAMESPACE, NULL, own);
}

void fetch_pods_on(Fetch *fetch, const Cluster *cluster, const char *node) {
    CLEANUP_FREE char *on_node = xasprintf("spec.nodeName=%s", node);
    if (!cluster->config->namespaces)
        fetch_list(fetch, KIND_POD, NULL, NULL, on_node);
    STRV_FOREACH(namespace, cluster->config->namespaces)
        fetch_list(fetch, KIND_POD, *namespace, NULL, on_node);
}
