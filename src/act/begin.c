/* How an action begins: from a verdict, from an order, or from the intent of an earlier process. */
#include <inttypes.h>

#include "act/action.h"

#define LOCK_POLL (50 * MSEC)

void act_on_verdict(Cluster *cluster, const Object *object, const Verdict *verdict) {
    Action *action = action_new(cluster, record_of_verdict(cluster, object, verdict, RESULT_UNKNOWN));
    set_put(&cluster->actions->locks, action);
    action->charge = limit_spend(cluster, object, verdict);

    /* A pod's own version guards all that its verdict rests on, unless its node's state matters too. */
    if (object->kind == KIND_POD && !pod_is_stateful(as_pod(object))) {
        action_plan(action, cluster->view);
        return;
    }
    /* Logs come before the fresh read, so that a slow kubelet does not age it. */
    if (action->operation == &operation_stop && cluster->settings->daemon.capture_logs)
        action->capture = log_capture_start(action, action_read_in_turn);
    if (!action->capture)
        action_read_in_turn(action);
}

static void begin_order(void *userdata) {
    Action *action = userdata;
    Actions *actions = action->cluster->actions;
    const Action *holder = set_get(&actions->locks, action->name);

    if (actions->stopping)
        action_call_off(action, "reapd is stopping");
    else if (action->cluster->read_only && !action->order.dry_run)
        action_call_off(action, "reapd runs with --dry-run, and sends no write. Stop it, and run this command again");
    else if (holder && holder->stage == STAGE_ACTIVE)
        timer_start(&action->timer, LOCK_POLL);
    else if (holder) {
        CLEANUP_FREE char *why =
            xasprintf("the outcome of record %" PRId64 " (%s) is not known yet. Try again in a minute",
                      holder->record->id, action_name(holder->record->action));
        action_call_off(action, why);
    } else {
        set_put(&actions->locks, action);
        action_read_in_turn(action);
    }
}

void act_on_order(Cluster *cluster, const Order *order) {
    bool confirms = order->action == ACTION_CONFIRM_OFF;
    Record *record = record_new(confirms ? ACTION_TAINT : order->action, RESULT_UNKNOWN);
    record->kind = order->kind;
    record->namespace = xstrdup(order->namespace);
    record->name = xstrdup(order->name);
    record->reason = xstrdup(confirms ? "confirmed" : NULL);
    text_set(&record->actor, order->actor);

    Action *action = action_new(cluster, record);
    action->ordered = true;
    action->order = *order;
    action->order.namespace = action->order.name = action->order.actor = NULL;
    action->timer.fire = begin_order;
    timer_start(&action->timer, 0);
    if (cluster->mode == MODE_MANUAL && !order->dry_run)
        actions_resume(cluster->actions);
}

int action_take_up(void *userdata, const Record *unknown) {
    Cluster *cluster = userdata;
    if (!operation_for(unknown) || !record_is_open(unknown))
        return 0;

    Action *action = action_new(cluster, record_copy(unknown));
    action->stage = STAGE_DORMANT;
    action->uncertain = true;
    action->ordered = action->record->detail.intent.ordered;
    action->order.record = unknown->detail.hold;
    action->order.replicas = (int32_t)unknown->detail.replicas;
    set_put(&cluster->actions->locks, action);
    return 0;
}
