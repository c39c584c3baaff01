/* trial.h: how a rule builds its verdict. It starts as due, and the first check that fails decides what it is
 * instead. Later checks still run, so that explain can show them all. */
#pragma once

#include "base/text.h"
#include "rules/rules.h"

typedef struct Trial {
    Verdict verdict;
    Checks *checks;
} Trial;

Trial trial_begin(const Policy *policy, ActionType action, Checks *checks);
/* The verdict is decided, and nobody asked for the remaining checks. */
bool trial_is_over(const Trial *trial);
/* FORMAT describes what was observed. Returns PASSED. */
bool trial_check(Trial *trial, bool passed, Outcome otherwise, const char *name, const char *limit, const char *format,
                 ...) PRINTF(6, 7);
/* A selector that is unset is no check. */
void trial_selector(Trial *trial, const char *name, const Selector *selector, bool must_match, const Object *object);
void trial_opt_out(Trial *trial, const Facts *facts);
void trial_opt_out_of_pods(Trial *trial, const Facts *facts); /* those on the node */
/* Ends the trial: its action is due at DUE, for the reason that FORMAT gives. */
Verdict trial_end(Trial *trial, Usec due, Usec now, const char *format, ...) PRINTF(4, 5);

void checks_add(Checks *checks, const Policy *policy, const char *name, bool passed, const char *observed,
                const char *limit);
/* How long ago, and never a negative time. */
TimeText format_age(Usec since, Usec now);
