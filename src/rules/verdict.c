#include "rules/rules.h"

#include "base/text.h"

const char *outcome_name(Outcome outcome) {
    static const char *const names[] = {
        [OUTCOME_IGNORED] = "ignored", [OUTCOME_HEALTHY] = "healthy",   [OUTCOME_WAITING] = "waiting",
        [OUTCOME_HELD] = "held",       [OUTCOME_WITHHELD] = "withheld", [OUTCOME_DUE] = "due",
    };
    return names[outcome];
}

void checks_done(Checks *checks) {
    ARRAY_FOREACH(item, checks->items, checks->count) {
        free(item->observed);
        free(item->limit);
    }
    free(checks->items);
    *checks = (Checks){ 0 };
}

#define COMPARE(member) ((a->member > b->member) - (a->member < b->member))

/* Negative if A is the stricter, by crashloop-operator's order. */
static int compare_strictness(const CrashLoopSettings *a, const CrashLoopSettings *b) {
    int order = COMPARE(restart_threshold);
    order = order ? order : COMPARE(duration_threshold);
    order = order ? order : COMPARE(all_replicas_failing);
    return order ? order : COMPARE(failure_correlation);
}

bool verdict_outranks(const Verdict *a, const Verdict *b) {
    if (!b->policy)
        return true;
    if (a->outcome != b->outcome)
        return a->outcome > b->outcome;
    if (a->dry_run != b->dry_run)
        return b->dry_run;
    /* A node that can be fenced or repaired is not removed. */
    if (a->outcome == OUTCOME_DUE && action_does(a->action, DELETES_NODE) != action_does(b->action, DELETES_NODE))
        return action_does(b->action, DELETES_NODE);
    if (a->outcome == OUTCOME_WAITING && a->due != b->due)
        return a->due < b->due;

    /* FenceAfter says that a machine stays off, so it comes before [Repair]. */
    int order = (int)a->policy->type - (int)b->policy->type;
    if (a->policy->type == POLICY_CRASH_LOOP)
        order = compare_strictness(&a->policy->crash_loop, &b->policy->crash_loop);
    if (order == 0)
        order = strcmp(a->policy->name, b->policy->name);
    /* A section and a CrashLoopPolicy can share a name. */
    return order != 0 ? order < 0 : !a->policy->object_uid;
}
