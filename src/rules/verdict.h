/* verdict.h: what a policy makes of one object, and the checks that led there. */
#pragma once

#include "config/config.h"
#include "view/facts.h"

/* In order of weight: of several policies' verdicts the heaviest stands. */
typedef enum Outcome {
    OUTCOME_IGNORED,
    OUTCOME_HEALTHY,
    OUTCOME_WAITING,
    OUTCOME_HELD,
    OUTCOME_WITHHELD,
    OUTCOME_DUE,
} Outcome;

const char *outcome_name(Outcome outcome);

/* An action's place in a remedy of several steps. */
typedef enum Phase {
    PHASE_BEGINS,
    PHASE_CONTINUES, /* it waits for no window, approval or quota, nor for a guard that is only_at_start */
    PHASE_FINISHES,  /* it follows from what was done, so only the guards that cover every action apply */
} Phase;

typedef struct Verdict {
    Outcome outcome;
    const Policy *policy;     /* NULL if none applies */
    ActionType action;        /* what is, or will be, due */
    const char *reason;       /* lent by the facts */
    const Object *child;      /* the same: the workload's pod or Job that the action deletes */
    const char *failed_check; /* the name of the check that decided, if one did */
    bool dry_run;
    Phase phase;
    bool unreadable;  /* an annotation that cannot be read protects the object */
    const char *step; /* the name of the Step to begin at, where the action has several */
    bool ordered;     /* it is part of an operator's order, and obeys only the guards that bind orders */
    Guard guard;
    Usec due;           /* when the action is, or was, due; NEVER if time alone will not make it so */
    Usec recheck;       /* when time alone could change the verdict */
    char finding[320];  /* why it is due, or else the first check that it failed */
    char obstacle[640]; /* why the guard withholds it, and what would lift that */
} Verdict;

typedef struct Check {
    const Policy *policy;
    const char *name;       /* the setting or guard, where there is one */
    bool passed;            /* it does not stand in the action's way */
    char *observed, *limit; /* limit may be NULL */
} Check;

typedef struct Checks {
    Check *items;
    size_t count;
} Checks;

void checks_done(Checks *checks);
