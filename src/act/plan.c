/* What follows from what was read: an earlier write has landed, the action is still due, or it is not. */
#include "act/action.h"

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
    Verdict verdict = judge(action->cluster, object, (JudgeOptions){ .fresh = fresh, .quota_paid = true });
    char *why_not = objection(action, &verdict);
    if (!why_not)
        describe_verdict(action->record, action->cluster, fresh, object, &verdict);
    if (ret)
        *ret = verdict;
    return why_not;
}

/* A write can wait long for its turn, its credentials or the end of a 429: a pause given meanwhile still stops it. */
bool action_may_send(Action *action) {
    const Cluster *cluster = action->cluster;
    if (cluster->actions->stopping || action->ordered)
        return !cluster->actions->stopping;

    const Object *object = action_object(action);
    if (!object)
        return false;
    Verdict verdict = judge(cluster, object, (JudgeOptions){ .quota_paid = true });
    CLEANUP_FREE char *why_not = objection(action, &verdict);
    return !why_not;
}

static bool intent_is_recent(const Action *action) {
    Usec age = clock_wall() - action->record->detail.intent.sent;
    return age > -WRITE_LIFETIME && age < WRITE_LIFETIME;
}

/* Why a write that an earlier try, or an earlier process, began is not sent again. */
static char *reason_not_to_repeat(const Action *action) {
    const Cluster *cluster = action->cluster;
    if (action->sends >= MAX_SENDS)
        return xstrdup(action->error);
    bool order_lapsed = !intent_is_recent(action) && !action->operation->completes;
    if (action->uncertain && (cluster->read_only || (action->ordered ? order_lapsed : cluster->mode == MODE_MANUAL)))
        return xstrdup("it was interrupted");
    return NULL;
}

/* A write may leave long after its intent was stored: it waits for its turn, for credentials, and after a 429. */
bool action_may_yet_land(const Action *action, const Object *object) {
    const char *version = action->record->detail.intent.version;
    return action->uncertain && streq(object_version(object), version) &&
           (intent_is_recent(action) || (action->left_at && clock_boot() - action->left_at < WRITE_LIFETIME));
}

static void settle_unlanded(Action *action, const Object *object, const char *why) {
    if (power_may_have_switched(action)) {
        action_end_failed(action, ENDING_CALLED_OFF, why);
        return;
    }
    if (action_may_yet_land(action, object)) {
        action_settle_later(action, why);
        return;
    }
    bool traceless = action->record->detail.intent.version && !action_concerns(action, object);
    CLEANUP_FREE char *message = xasprintf(
        "%s: %s", traceless ? "it is gone, so nothing shows whether the write landed" : "the write did not land",
        or_else(action->error, why));
    action_end_failed(action, action->error ? ENDING_FAILED : ENDING_CALLED_OFF, message);
}

void action_plan(Action *action, const View *view) {
    Record *record = action->record;
    const Object *object = view == action->cluster->view
                               ? action_object(action)
                               : view_find(view, record->kind, record->namespace, record->name);
    if (action->uncertain && action_concerns(action, object) && object->damaged) {
        action_settle_later(action, "it could not be decoded");
        return;
    }
    if (action->uncertain && action->operation->landed(action, object)) {
        action_succeed(action);
        return;
    }
    if (action->operation->intercept && action->operation->intercept(action, view, object))
        return;

    CLEANUP_FREE char *why_not = reason_not_to_repeat(action);
    if (!why_not && object && object->damaged)
        why_not = xstrdup("it could not be decoded");
    if (!why_not)
        why_not = action->operation->plan(action, view, object);

    if (why_not && action->uncertain)
        settle_unlanded(action, object, why_not);
    else if (why_not)
        action_give_up(action, ENDING_CALLED_OFF, why_not);
    else if (action->order.dry_run) {
        record->result = RESULT_DRY_RUN;
        action_answer(action, record, NULL);
        action_free(action);
    } else {
        record->time = cluster_wall(action->cluster);
        action_save_then_send(action);
    }
}
