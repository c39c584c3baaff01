/* How actions begin without a verdict, and how all of them end. */
#include <inttypes.h>

#include "act/act.h"
#include "base/text.h"

static void begin_order(void *userdata) {
    Action *action = userdata;
    Actions *actions = action->actions;
    Action *holder = set_get(&actions->locks, action->name);
    action->blocked = false;

    if (actions->stopping)
        action_call_off(action, "reapd is stopping");
    else if (action->actions->read_only && !action->order.dry_run)
        action_call_off(action, "reapd runs with --dry-run, and sends no write. Stop it, and run this command again");
    else if (holder && holder->stage == STAGE_ACTIVE) {
        holder->blocks_order = true;
        action_block(action, begin_order);
    } else if (holder) {
        CLEANUP_FREE char *why =
            xasprintf("the outcome of record %" PRId64 " (%s) is not known yet. Try again in a minute",
                      holder->record->id, action_name(holder->record->action));
        action_call_off(action, why);
    } else {
        action_lock(action);
        action_read_in_turn(action);
    }
}

void action_order(Action *action, const Order *order) {
    action->ordered = true;
    action->order = *order;
    action->order.namespace = action->order.name = action->order.actor = action->order.reason = NULL;
    action->timer.fire = begin_order;
    timer_start(&action->timer, 0);
}

void action_take_up(Action *action) {
    const RecordDetail *detail = &action->record->detail;
    action->stage = STAGE_DORMANT;
    action->uncertain = true;
    action->ordered = detail->intent.ordered;
    action->order.record = detail->hold;
    action->order.replicas = (int32_t)detail->replicas;
    action_lock(action);
}

void actions_resume(Actions *actions) {
    Action *action;
    TAILQ_FOREACH(action, &actions->all, all)
        if (action->stage == STAGE_DORMANT) {
            action->stage = STAGE_ACTIVE;
            action_read_in_turn(action);
        }
    timer_start(&actions->dispatch, 0);
}

void actions_stop(Actions *actions) {
    actions->stopping = true;
    for (Action *action = TAILQ_FIRST(&actions->all), *next; action; action = next) {
        next = TAILQ_NEXT(action, all);
        if (!action->call)
            action_call_off(action, "reapd is stopping or reloading");
    }
}

void actions_done(Actions *actions) {
    actions_stop(actions);
    for (Action *action = TAILQ_FIRST(&actions->all), *next; action; action = next) {
        next = TAILQ_NEXT(action, all);
        action_answer(action, action->record, "reapd stopped waiting for the answer, and settles it when it next runs");
        action_free(action);
    }
    timer_done(&actions->dispatch);
    set_done(&actions->locks, NULL);
}
