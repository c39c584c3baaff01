#include "rules/checklist.h"

#include <stdio.h>

TimeText format_age(Usec since, Usec now) {
    return format_duration(MAX(now - since, 0) / SECOND * SECOND);
}

void checks_add(Checks *checks, const Policy *policy, const char *name, bool passed, const char *observed,
                const char *limit) {
    if (checks)
        *APPEND(checks->items, checks->count) = (Check){ policy, name, passed, xstrdup(observed), xstrdup(limit) };
}

Checklist checklist_begin(const Facts *facts, const Policy *policy, ActionType action, Checks *checks) {
    return (Checklist){ facts, { OUTCOME_DUE, policy, action, .due = NEVER, .recheck = NEVER }, checks };
}

bool checklist_is_over(const Checklist *list) {
    return list->verdict.outcome != OUTCOME_DUE && !list->checks;
}

bool check_that(Checklist *list, bool passed, Outcome otherwise, const char *name, const char *limit,
                const char *format, ...) {
    bool decides = !passed && list->verdict.outcome == OUTCOME_DUE && otherwise != OUTCOME_DUE;
    if (!decides && !list->checks)
        return passed;

    CLEANUP_FREE char *observed = FORMATTED(format);
    checks_add(list->checks, list->verdict.policy, name, passed, observed, limit);
    if (decides) {
        list->verdict.outcome = otherwise;
        list->verdict.failed_check = name;
        snprintf(list->verdict.finding, sizeof list->verdict.finding, "%s", observed);
    }
    return passed;
}

Usec check_wait(Checklist *list, const char *name, Usec since, Usec span, const char *format, ...) {
    Usec end = usec_add(since, span);
    CLEANUP_FREE char *observed = list->checks ? FORMATTED(format) : NULL;
    if (observed)
        checks_add(list->checks, list->verdict.policy, name, list->facts->now >= end, observed,
                   format_duration(span).text);
    return end;
}

void check_selector(Checklist *list, const char *name, const Selector *selector, bool must_match,
                    const Object *object) {
    /* The stale-view guard withholds what depends on a namespace that is missing. */
    if (!selector || !object)
        return;
    bool matches = selector_matches(selector, object->labels);
    check_that(list, matches == must_match, OUTCOME_IGNORED, name, selector_text(selector), "%s %s %s %s",
               kind_info(object->kind)->name, object->name, matches ? "matches" : "does not match", name);
}

Verdict checklist_end(Checklist *list, Usec due, const char *format, ...) {
    Verdict *verdict = &list->verdict;
    if (verdict->outcome != OUTCOME_DUE)
        return *verdict;

    CLEANUP_FREE char *finding = FORMATTED(format);
    snprintf(verdict->finding, sizeof verdict->finding, "%s", finding);
    verdict->due = due;
    if (list->facts->now < due) {
        verdict->outcome = OUTCOME_WAITING;
        verdict->recheck = MIN(verdict->recheck, due);
    }
    return *verdict;
}
