/* Keeps an operator's order going across a reload, so that its command hears the true outcome. */
#include "remedies/remedy.h"

void remedies_hand_over(Remedies *remedies, OpenOrder **orders, size_t *count) {
    for (Action *action = TAILQ_FIRST(&remedies->actions.all), *next; action; action = next) {
        next = TAILQ_NEXT(action, all);
        /* A later step of an order cannot begin again by itself. */
        if (!action->order.done || (!action->record->id && !action->order.action))
            continue;
        *APPEND(*orders, *count) = (OpenOrder){ record_copy(action->record), action->order };
        action_free(action);
    }
}

void remedies_take_over(Remedies *remedies, OpenOrder *open) {
    CLEANUP(record_freep) Record *record = open->record;
    Order order = open->order;
    if (remedies && !record->id) {
        order.namespace = record->namespace;
        order.name = record->name;
        order.actor = record->actor;
        order.reason = record->reason;
        remedy_order(remedies, &order);
        return;
    }
    for (Action *action = remedies ? TAILQ_FIRST(&remedies->actions.all) : NULL; action;
         action = TAILQ_NEXT(action, all))
        if (action->record->id == record->id) {
            action->order.done = order.done;
            action->order.userdata = order.userdata;
            return;
        }
    order.done(order.userdata, record->id ? record : NULL,
               record->id ? "a reload has left the cluster out, so the outcome is not known"
                          : "a reload has left the cluster out");
}
