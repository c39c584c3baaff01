/* Putting things on the agenda. */
#include "agenda/private.h"

static void agenda_wake(Agenda *agenda) {
    if (agenda->woken || agenda->stopped || !agenda->cluster->client)
        return;
    agenda->woken = true;
    timer_start(&agenda->timer, 0);
}

Case *agenda_add(Agenda *agenda, Kind kind, Uid uid) {
    Case *item = set_get(&agenda->cases, &uid);
    if (!item) {
        item = NEW(Case);
        *item = (Case){ .uid = uid, .kind = kind, .due = NEVER };
        set_put(&agenda->cases, item);
    }
    if (!item->queued) {
        item->queued = true;
        agenda->stats.queued++;
        heap_set(&agenda->wakes, &item->wake, WAKE_NOW);
    }
    agenda_wake(agenda);
    return item;
}

void agenda_review(void *userdata) {
    Agenda *agenda = userdata;
    agenda->review_asked = true;
    agenda_wake(agenda);
}

void agenda_review_guards(Agenda *agenda, Mask guards) {
    agenda->guards_to_review |= guards;
    agenda_wake(agenda);
}

void agenda_note_change(Agenda *agenda, Change change) {
    /* What is due and was not begun, as in a dry run, has no guard, and a pause gives it one. */
    agenda_review_guards(agenda, guards_woken_by(change, 0) | (change == CHANGE_PAUSES ? BIT(GUARD_NONE) : 0));
}
