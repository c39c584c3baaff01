/* guards.h: what a guard is. Each has its name in model/vocabulary.h, and a row in guards.def for each test. */
#pragma once

#include "rules/checklist.h"

/* What can lift a guard, besides time and a change to the object or to a kind that the guard watches. */
typedef enum Change {
    CHANGE_NODES = 1 << 0, /* the readiness, roles or identity of any node */
    CHANGE_WAITING_PODS = 1 << 1,
    CHANGE_FAILURES = 1 << 2, /* of other workloads */
    CHANGE_GAPS = 1 << 3,     /* a namespace, or an object that could not be decoded, has come into the view */
    CHANGE_PAUSES = 1 << 4,
    CHANGE_QUOTA = 1 << 5,
} Change;

/* Why the action must wait and what would change that, or NULL. Lowers *recheck to when time alone could. */
typedef char *GuardTest(const Facts *facts, Usec *recheck);

typedef struct GuardRow {
    GuardTest *test;
    Guard guard;
    Mask traits, unless; /* it covers an action that has any of the first, and none of the second */
    bool despite_allow;
    bool binds_orders;  /* reapctl fence and reapctl repair obey it too */
    bool only_at_start; /* it holds no later step of a remedy that has begun */
    Mask watches;       /* kinds that it finds in facts->view, unless facts->unknown says why not */
    struct {
        Mask kinds;
        const char *verb, *purpose;
    } reads;       /* with guard_look_up */
    Mask woken_by; /* of Change */
} GuardRow;

#define GUARD(test, ...) GuardTest test;
#include "rules/guards.def"

extern const GuardRow guard_rows[];
#define GUARD_FOREACH(row) for (const GuardRow *row = guard_rows; (row)->test; (row)++)

bool guard_binds(const GuardRow *row, const Policy *policy); /* it covers one of its actions, and is not lifted */
Mask guards_woken_by(Mask changes, Mask kinds);

/* Reads nothing while the view is stale, which withholds the action by itself. */
Lookup guard_look_up(const Facts *facts, LookupQuery query);
char *cannot_tell(const char *question, const char *error); /* after a lookup; NULL without an ERROR */
const Pod *find_pod_on_node(const Facts *facts, bool (*wanted)(const Pod *pod)); /* the first by name */
