/* checklist.h: how a rule builds its verdict. It starts as due, and the first check that fails decides what it is
 * instead. Later checks still run, so that explain can show them all. */
#pragma once

#include "base/text.h"
#include "rules/rules.h"

typedef struct Checklist {
    const Facts *facts;
    Verdict verdict;
    Checks *checks;
} Checklist;

Checklist checklist_begin(const Facts *facts, const Policy *policy, ActionType action, Checks *checks);
/* The verdict is decided, and nobody asked for the remaining checks. */
bool checklist_is_over(const Checklist *list);
/* FORMAT describes what was observed. Returns PASSED. */
bool check_that(Checklist *list, bool passed, Outcome otherwise, const char *name, const char *limit,
                const char *format, ...) PRINTF(6, 7);
/* A wait of SPAN, which decides nothing by itself. Returns when it ends. */
Usec check_wait(Checklist *list, const char *name, Usec since, Usec span, const char *format, ...) PRINTF(5, 6);
/* A selector that is unset is no check. */
void check_selector(Checklist *list, const char *name, const Selector *selector, bool must_match, const Object *object);
void check_opt_out(Checklist *list);
void check_opt_out_of_pods(Checklist *list);                     /* those on the node */
const Object *opted_out_pod(const Facts *facts, const Pod *pod); /* what has the mark that covers it, or NULL */
/* The action is due at DUE, for the reason that FORMAT gives. */
Verdict checklist_end(Checklist *list, Usec due, const char *format, ...) PRINTF(3, 4);

void checks_add(Checks *checks, const Policy *policy, const char *name, bool passed, const char *observed,
                const char *limit);
/* How long ago, and never a negative time. */
TimeText format_age(Usec since, Usec now);

/* For a held workload whose retry is under way. */
Verdict rule_retry(const Facts *facts, const Policy *policy, const Marks *marks, Checks *checks);
/* True if an outdated pod or an old Job keeps the workload from running as it is now defined. */
bool rule_blocked(const Facts *facts, const Policy *policy, Checks *checks, Verdict *ret);
/* The first time from FROM at which a CronJob's controller would start no run off its schedule, and with NEEDS_RUN one
 * that is on it. FROM for another kind, and NEVER if the schedule or its zone cannot be read. */
Usec timetable_start(const Workload *workload, Usec from, bool needs_run);

/* The policy fences, and the node is down and not known to be off. */
bool fence_is_in_question(const Facts *facts, const Policy *policy);
/* LIST has the checks of the policy's filters and protections. Returns the fence or OTHER, whichever comes first. */
Verdict fence_or(Checklist *list, Verdict other);
void check_device(Checklist *list);
Usec check_lease(Checklist *list, Usec span); /* returns when the kubelet will have been silent for that long */
/* A pod or attachment that the node had before it was tainted, and still has; or NULL. */
const Object *left_from_before(const Facts *facts);
/* When an unhealthy node's timeouts began. *RET_EVENT is empty, or words that name what started them over. */
Usec unhealthy_since(const Facts *facts, const char **ret_event);
