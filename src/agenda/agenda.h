/* agenda.h: when to look at what. A change puts its own workload, pod or node on the agenda, and a deadline is a
 * timer. What turns out to be due is recorded, or handed to an action. */
#pragma once

#include "base/heap.h"
#include "remedies/remedies.h"
#include "rules/guards.h"

/* An object that is not simply healthy or ignored, as it was last judged. */
typedef struct Case {
    Uid uid; /* look it up in the view; it may be gone */
    Kind kind;
    Outcome outcome;
    ActionType action;
    Guard guard;
    bool dry_run, policy_is_object;
    bool failing; /* the last try at its action failed */
    Usec due;     /* on the server's clock, or NEVER */
    Atom policy;  /* its name */

    /* The agenda's own. */
    Deadline wake;
    bool queued;
    bool judged_once;           /* it is due, and is judged again once the other changes have been */
    Usec due_since, turn_began; /* on clock_boot(), or 0; a turn lasts while it waits for lookups */
    ActionType last_action;     /* it is not taken or recorded again before retry_at */
    Usec retry_at;
    unsigned failures;
    bool told_unreadable; /* an Event has said that an annotation cannot be read */
    unsigned annotations; /* how often they were set right of late */
    Usec annotated_at;
    Atom annotated; /* the version that reapd last wrote them over */
    Atom outdated;  /* a resourceVersion that the server has refused: nothing is done while the view shows it */
} Case;

typedef struct AgendaStats {
    size_t queued; /* waiting to be judged now */
    uint64_t evaluations;
    Usec evaluation_time;
    Usec last_full_pass; /* this host's time, or 0 */
} AgendaStats;

typedef struct Agenda Agenda;

/* What is done with a verdict that is due. Without one, objects are only judged. */
typedef struct CaseHandler CaseHandler;
extern const CaseHandler handler_act, handler_simulate;

/* Also makes the witness and the lookups of JUDGE. Unless it REPEATS, it makes one pass and waits for nothing. */
Agenda *agenda_new(Remedies *remedies, Judge *judge, const CaseHandler *handler, bool repeats);
void agenda_free(Agenda *agenda);

/* The view's change callback. */
void agenda_note(Agenda *agenda, const Object *before, const Object *after);
/* Judge everything again: policies, leadership, pauses or the view's state have changed. */
void agenda_review(void *userdata);
/* Judge again what is withheld by a guard that CHANGE can lift. */
void agenda_note_change(Agenda *agenda, Change change);
void agenda_stop(Agenda *agenda); /* for good, at shutdown */

const Set *agenda_cases(const Agenda *agenda); /* of Case */
AgendaStats agenda_stats(const Agenda *agenda);
bool agenda_idle(const Agenda *agenda); /* everything has been judged, and nothing is due to be now */

/* Records a verdict as the agenda of a replay would. */
void agenda_simulate(Agenda *agenda, const Object *object, const Verdict *verdict);
/* A replay runs the agenda by hand: all that is due at cluster->replay_time. Returns when more will be. */
Usec agenda_run(Agenda *agenda);
