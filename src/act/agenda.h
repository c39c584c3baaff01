/* agenda.h: when to look at what. A change puts its own workload, pod or node on the agenda, and a deadline is a
 * timer. What turns out to be due is recorded, or handed to an action. */
#pragma once

#include "act/judge.h"
#include "base/heap.h"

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
    Atom message; /* the guard's obstacle if withheld, else the finding */

    /* The agenda's own. */
    Deadline wake;
    bool queued, second_look;
    Usec due_since, turn_began; /* on clock_boot(), or 0; a turn lasts while it waits for lookups */
    ActionType last_action;     /* it is not taken or recorded again before retry_at */
    Usec retry_at;
    unsigned setbacks;
    unsigned annotations; /* how often they were set right of late */
    Usec annotated_at;
    Atom outdated; /* a resourceVersion that the server has refused: nothing is done while the view shows it */
} Case;

typedef struct AgendaStats {
    size_t queued; /* waiting to be judged now */
    uint64_t evaluations;
    Usec evaluation_time;
    Usec last_full_pass; /* this host's time, or 0 */
} AgendaStats;

Agenda *agenda_new(Cluster *cluster);
void agenda_free(Agenda *agenda);

/* The view's change callback. */
void agenda_note(Agenda *agenda, const Object *before, const Object *after);
/* Judge everything again: policies, leadership, pauses or the view's state have changed. */
void agenda_review(Agenda *agenda);
/* Judge again what GUARD withholds. */
void agenda_review_guard(Agenda *agenda, Guard guard);
void agenda_stop(Agenda *agenda); /* for good, at shutdown */

typedef enum Ending {
    ENDING_DONE,
    ENDING_FAILED,
    ENDING_CALLED_OFF, /* the object changed first, or is no longer due */
} Ending;

void agenda_note_outdated(Agenda *agenda, Uid uid, const char *version);
void agenda_action_ended(Agenda *agenda, Kind kind, Uid uid, ActionType action, Ending ending);

const Set *agenda_cases(const Agenda *agenda); /* of Case */
AgendaStats agenda_stats(const Agenda *agenda);
bool agenda_idle(const Agenda *agenda); /* everything has been judged, and nothing is due to be now */

/* A replay runs the agenda by hand: all that is due at cluster->replay_time. Returns when more will be. */
Usec agenda_run(Agenda *agenda);
