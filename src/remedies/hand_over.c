/* Keeps an operator's order going across a reload, so that its command hears the true outcome. */
#include "remedies/remedy.h"

void remedies_hand_over(Remedies *remedies, OpenOrder **orders, size_t *count) {
    for (Action *action = TAILQ_FIRST(&remedies->actions.all), *next; action; action = next) {
        next = TAILQ_NEXT(action, all);
        /* A later step that has no record yet would be lost, even if no command waits for it. */
        if (!action->ordered || (action->record->id && !action->order.done))
            continue;
        *APPEND(*orders, *count) = (OpenOrder){ record_copy(action->record), action->order };
        action_free(action);
    }
}

void remedies_take_over(Remedies *remedies, OpenOrder *open) {
    CLEANUP(record_freep) Record *record = open->record;
    const Order *order = &open->order;
    if (remedies && !record->id) {
        const Step *step = step_for(record);
        action_order(remedy_new(remedies, MOVE(record), step), order);
        return;
    }
    for (Action *action = remedies ? TAILQ_FIRST(&remedies->actions.all) : NULL; action;
         action = TAILQ_NEXT(action, all))
        if (action->record->id == record->id) {
            action->order.allow = order->allow;
            action->order.done = order->done;
            action->order.userdata = order->userdata;
            return;
        }
    if (order->done)
        order->done(order->userdata, record->id ? record : NULL,
                    record->id ? "a reload has left the cluster out, so the outcome is not known"
                               : "a reload has left the cluster out");
}
