#include "rules/trial.h"

#include <stdio.h>

TimeText format_age(Usec since, Usec now) {
    return format_duration(MAX(now - since, 0) / SECOND * SECOND);
}

void checks_add(Checks *checks, const Policy *policy, const char *name, bool passed, const char *observed,
                const char *limit) {
    if (checks)
        *APPEND(checks->items, checks->count) = (Check){ policy, name, passed, xstrdup(observed), xstrdup(limit) };
}

Trial trial_begin(const Policy *policy, ActionType action, Checks *checks) {
    return (Trial){
        .verdict = { .outcome = OUTCOME_DUE, .policy = policy, .action = action, .due = NEVER, .recheck = NEVER },
        .checks = checks,
    };
}

bool trial_is_over(const Trial *trial) {
    return trial->verdict.outcome != OUTCOME_DUE && !trial->checks;
}

bool trial_check(Trial *trial, bool passed, Outcome otherwise, const char *name, const char *limit, const char *format,
                 ...) {
    bool decides = !passed && trial->verdict.outcome == OUTCOME_DUE && otherwise != OUTCOME_DUE;
    if (!decides && !trial->checks)
        return passed;

    va_list arguments;
    va_start(arguments, format);
    CLEANUP_FREE char *observed = xvasprintf(format, arguments);
    va_end(arguments);

    checks_add(trial->checks, trial->verdict.policy, name, passed, observed, limit);
    if (decides) {
        trial->verdict.outcome = otherwise;
        trial->verdict.failed_check = name;
        snprintf(trial->verdict.finding, sizeof trial->verdict.finding, "%s", observed);
    }
    return passed;
}

void trial_selector(Trial *trial, const char *name, const Selector *selector, bool must_match, const Object *object) {
    /* The stale-view guard withholds what depends on a namespace that is missing. */
    if (!selector || !object)
        return;
    bool matches = selector_matches(selector, object->labels);
    trial_check(trial, matches == must_match, OUTCOME_IGNORED, name, selector_text(selector), "%s %s %s %s",
                kind_info(object->kind)->name, object->name, matches ? "matches" : "does not match", name);
}

Verdict trial_end(Trial *trial, Usec due, Usec now, const char *format, ...) {
    Verdict *verdict = &trial->verdict;
    if (verdict->outcome != OUTCOME_DUE)
        return *verdict;

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->finding, sizeof verdict->finding, format, arguments);
    va_end(arguments);

    verdict->due = due;
    if (now < due) {
        verdict->outcome = OUTCOME_WAITING;
        verdict->recheck = MIN(verdict->recheck, due);
    }
    return *verdict;
}
