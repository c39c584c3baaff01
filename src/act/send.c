/* A write that is planned: its intent goes to disk, the Lease is confirmed, and the request leaves. */
#include "act/action.h"
#include "act/names.h"

#define LEAD_POLL (5 * MSEC)
#define LONGEST_WAIT_IN_LINE (15 * SECOND)

static bool may_send(void *userdata) {
    Action *action = userdata;
    if (!action_may_send(action))
        return false;
    action->left_at = clock_boot();
    return true;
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
    /* Anything else that says 200 is some proxy's page. */
    if (!reply->error && startswith(reply->content_type, "application/json")) {
        action_succeed(action);
        return;
    }

    text_set(&action->error, or_else(reply->error, "the answer did not come from an API server"));
    action->uncertain |= !answered;
    if (reply->gone || reply->status == 409) {
        action->too_late++;
        agenda_note_outdated(action->cluster->agenda, uid_parse(action->record->uid),
                             action->record->detail.intent.version);
    }
    if (action->uncertain)
        action_settle_later(action, NULL);
    else if (reply->gone)
        action_give_up(action, ENDING_CALLED_OFF, "it was already gone");
    else if (reply->status == 409 && action->sends < MAX_SENDS && !action->cluster->actions->stopping)
        action_read(action);
    else
        action_end_failed(action, ENDING_FAILED, action->error);
}

static void send_write(Action *action) {
    /* After a crash, only the intent tells for how long the write can land. */
    if (llabs(clock_wall() - action->record->detail.intent.sent) > LONGEST_WAIT_IN_LINE) {
        action->record->detail.intent.sent = clock_wall();
        action_save_then_send(action);
        return;
    }
    const KubeRequest request = {
        .method = action->method,
        .path = action->path,
        .body = action->body,
        .may_send = may_send,
        .done = on_reply,
        .userdata = action,
    };
    action->call = kube_request(action->cluster->client, &request);
}

/* Otherwise a successor could miss the quota that this write spends, or this host a pause given on another. */
static void await_lead(void *userdata) {
    Action *action = userdata;
    Cluster *cluster = action->cluster;
    CLEANUP_FREE char *refusal = action->ordered ? NULL : cluster_mismatch(cluster, cluster->view);
    action->timer.fire = await_lead;
    if (refusal || (!action->ordered && !cluster_leads(cluster)))
        action_give_up(action, ENDING_CALLED_OFF, or_else(refusal, "this host does not hold the Lease"));
    else if (action->ordered || ((!cluster->confirms_lead || cluster->confirms_lead(cluster, action->intent_saved)) &&
                                 !names_are_pending(cluster)))
        action_take_turn(action, action->operation->send ? action->operation->send : send_write);
    else
        timer_start(&action->timer, LEAD_POLL);
}

static int write_intent(Store *store, StoreJob *job) {
    Action *action = CONTAINER_OF(job, Action, intent);
    return store_save_record(store, action->record, &action->intent_id);
}

/* False if the action cannot go on. */
static bool take_intent(Action *action, int result) {
    if (result < 0) {
        const Store *store = action->cluster->store;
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
    store_queue(action->cluster->store, &action->intent);
}

void action_save_then_send(Action *action) {
    save_intent(action, on_intent_saved);
}

void action_send_unrecorded(Action *action) {
    action->intent_saved = clock_boot();
    await_lead(action);
}

void action_save_then_read(Action *action) {
    save_intent(action, on_step_saved);
}
