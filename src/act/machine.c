/* From what was read to the answer of the API server. */
#include "act/act.h"

#include "base/text.h"

#define LONGEST_WAIT_IN_LINE (15 * SECOND)

static void save_then_send(Action *action);

/* A write can wait long for its turn, its credentials or the end of a 429: a pause given meanwhile still stops it. */
bool action_may_send(Action *action) {
    return !action->actions->stopping && (action->ordered || action->actions->hooks->is_still_due(action));
}

static bool may_send(void *userdata) {
    Action *action = userdata;
    if (!action_may_send(action))
        return false;
    action->left_at = clock_boot();
    return true;
}

void action_finish_step(Action *action) {
    if (!action->step->then) {
        action_succeed(action);
        return;
    }
    action_set_step(action, action->step->then);
    text_set(&action->error, NULL);
    action->uncertain = false;
    /* Something was done, so the record is never taken back. */
    action->sends = 1;
    action->too_late = 0;
    action_save_then_read(action);
}

static void on_reply(void *userdata, const KubeReply *reply) {
    Action *action = userdata;
    action->call = NULL;
    if (!reply->sent) {
        action_give_up(action, ENDING_CALLED_OFF, reply->error);
        return;
    }

    action->sends++;
    bool answered = reply->status >= 400 && reply->status < 500 && reply->status != 408;
    /* A 200 that is not JSON comes from a proxy, and not from the API server. */
    if (!reply->error && startswith(reply->content_type, "application/json")) {
        action_finish_step(action);
        return;
    }

    text_set(&action->error, or_else(reply->error, "the answer did not come from an API server"));
    action->uncertain |= !answered;
    if (reply->gone || reply->status == 409) {
        action->too_late++;
        action->actions->hooks->outdated(action);
    }
    if (action->uncertain)
        action_settle_later(action, NULL);
    else if (reply->gone)
        action_give_up(action, ENDING_CALLED_OFF, "it was already gone");
    else if (reply->status == 409 && action->sends < MAX_SENDS && !action->actions->stopping)
        action->actions->hooks->read(action);
    else
        action_end_failed(action, ENDING_FAILED, action->error);
}

void action_request(Action *action, bool (*may_leave)(void *action),
                    void (*done)(void *action, const KubeReply *reply)) {
    const KubeRequest request = {
        .method = action->method,
        .path = action->path,
        .body = action->body,
        .may_send = may_leave,
        .done = done,
        .userdata = action,
    };
    action->call = action->actions->hooks->request(action, &request);
}

static void send_write(Action *action) {
    /* After a crash, only the intent tells for how long the write can land. */
    if (llabs(clock_wall() - action->record->detail.intent.sent) > LONGEST_WAIT_IN_LINE) {
        action->record->detail.intent.sent = clock_wall();
        save_then_send(action);
        return;
    }
    action_request(action, may_send, on_reply);
}

/* The Lease is confirmed first. That also tells a standby of the quota spent, and this host of pauses given there. */
static void await_lead(void *userdata) {
    Action *action = userdata;
    bool wait = action->blocked = false;
    CLEANUP_FREE char *refusal = action->ordered ? NULL : action->actions->hooks->refusal(action, &wait);
    if (refusal)
        action_give_up(action, ENDING_CALLED_OFF, refusal);
    else if (wait)
        action_block(action, await_lead);
    else
        action_take_turn(action, action->step->send ? action->step->send : send_write);
}

static int write_intent(Store *store, StoreJob *job) {
    Action *action = CONTAINER_OF(job, Action, intent);
    return store_save_record(store, action->record, &action->intent_id);
}

/* False if the action cannot go on. */
static bool take_intent(Action *action, int result) {
    if (result < 0) {
        const Store *store = action->actions->store;
        const char *cause = or_else(store_trouble(store), strerror(-result));
        CLEANUP_FREE char *why =
            action->ordered && store_may_have_kept(store)
                ? xasprintf("%s. It is not done yet, but the disk may have kept the order: if so, and reapd starts "
                            "within %s, it is carried out then",
                            cause, format_duration(WRITE_LIFETIME).text)
                : xasprintf("it cannot be recorded, so it is not done: %s", cause);
        action_give_up(action, ENDING_FAILED, why);
        return false;
    }
    action->record->id = action->intent_id;
    action->intent_saved = clock_boot();
    return true;
}

static void on_intent_saved(StoreJob *job, int result) {
    Action *action = CONTAINER_OF(job, Action, intent);
    if (take_intent(action, result))
        await_lead(action);
}

static void on_step_saved(StoreJob *job, int result) {
    Action *action = CONTAINER_OF(job, Action, intent);
    if (take_intent(action, result))
        action_read_in_turn(action);
}

static void save_intent(Action *action, void (*then)(StoreJob *job, int result)) {
    action->intent = (StoreJob){ .write = write_intent, .done = then };
    store_queue(action->actions->store, &action->intent);
}

static void save_then_send(Action *action) {
    save_intent(action, on_intent_saved);
}

void action_send_unrecorded(Action *action) {
    action->intent_saved = clock_boot();
    await_lead(action);
}

void action_save_then_read(Action *action) {
    save_intent(action, on_step_saved);
}

static bool intent_is_recent(const Action *action) {
    Usec age = clock_wall() - action->record->detail.intent.sent;
    return age > -WRITE_LIFETIME && age < WRITE_LIFETIME;
}

/* Why a write that an earlier try, or an earlier process, began is not sent again. */
static char *reason_not_to_repeat(const Action *action) {
    if (action->sends >= MAX_SENDS)
        return xstrdup(action->error);
    bool order_lapsed = !intent_is_recent(action) && !action->step->completes;
    if (action->uncertain &&
        (action->actions->read_only || (action->ordered ? order_lapsed : !action->actions->automatic)))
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
    if (action_may_have_landed(action)) {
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

void action_plan(Action *action, const View *view, const Object *object) {
    Record *record = action->record;
    if (action->uncertain && action_concerns(action, object) && object->damaged) {
        action_settle_later(action, "it could not be decoded");
        return;
    }
    if (action->uncertain && action->step->landed && action->step->landed(action, object)) {
        action_finish_step(action);
        return;
    }
    if (action->step->intercept && action->step->intercept(action, view, object))
        return;

    CLEANUP_FREE char *why_not = reason_not_to_repeat(action);
    if (!why_not && object && object->damaged)
        why_not = xstrdup("it could not be decoded");
    if (!why_not)
        why_not = action->step->plan(action, view, object);

    if (why_not && action->uncertain)
        settle_unlanded(action, object, why_not);
    else if (why_not)
        action_give_up(action, ENDING_CALLED_OFF, why_not);
    else if (action->order.dry_run) {
        record->result = RESULT_DRY_RUN;
        action_answer(action, record, NULL);
        action_free(action);
    } else {
        record->time = clock_wall();
        save_then_send(action);
    }
}
