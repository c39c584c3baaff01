/* reapd/restart-threshold and reapd/duration-threshold. Each is a further condition on the rule's own verdict, so it
 * can only put that off. As a mere replacement, neither would do much: the rule needs only one of its thresholds. */
#include <inttypes.h>

#include "rules/checklist.h"

static void check_readable(Checklist *list, const Object *object) {
    Patience patience = object_patience(object);
    if (patience.restarts >= 0 && patience.duration >= 0)
        return;
    const char *key = patience.restarts < 0 ? RESTART_THRESHOLD_KEY : DURATION_THRESHOLD_KEY;
    list->verdict.unreadable = true;
    check_that(list, false, OUTCOME_IGNORED, key, NULL,
               "%s %s has a %s that cannot be read, which protects without end. Write %s",
               kind_info(object->kind)->name, object->name, key,
               patience.restarts < 0 ? "a whole number such as 50" : "a duration such as 90m, 4h or 2d");
}

/* A pod that never starts has no restarts to count. */
static void check_restarts(Checklist *list, int64_t wanted) {
    int32_t restarts = 0;
    ARRAY_FOREACH(replica, list->facts->replicas.items, list->facts->replicas.count)
        restarts = MAX(restarts, pod_restarts(replica->pod));
    CLEANUP_FREE char *limit = xasprintf("%" PRId64, wanted);
    if (restarts > 0 && wanted > list->verdict.policy->crash_loop.restart_threshold)
        check_that(list, restarts >= wanted, OUTCOME_WAITING, RESTART_THRESHOLD_KEY, limit,
                   "%d restart%s, and " RESTART_THRESHOLD_KEY " is %s", restarts, plural(restarts), limit);
}

/* Returns when it will have failed for that long. A restore or a new pod template starts the clock over. */
static Usec check_duration(Checklist *list, Usec wanted) {
    const Facts *facts = list->facts;
    const WorkloadMemory *memory = facts->memory;
    Usec since = memory->failing_since ? memory->failing_since : facts->now;
    ARRAY_FOREACH(replica, facts->replicas.items, memory->failing_since ? 0 : facts->replicas.count)
        since = MIN(since, replica->memory.unready_since ? replica->memory.unready_since : NEVER);
    since = MIN(MAX(since, MAX(memory->restored_at, memory->template_since)), facts->now);
    return check_wait(list, DURATION_THRESHOLD_KEY, since, wanted, "failing for %s",
                      format_age(since, facts->now).text);
}

void apply_patience(const Facts *facts, Verdict *verdict, Checks *checks) {
    Patience own = object_patience(facts->object), shared = object_patience(facts->namespace);
    if (verdict->outcome == OUTCOME_IGNORED || !(own.restarts || own.duration || shared.restarts || shared.duration))
        return;

    Checklist list = checklist_begin(facts, verdict->policy, verdict->action, checks);
    list.verdict.reason = verdict->reason;
    list.verdict.recheck = verdict->recheck;
    check_readable(&list, facts->object);
    check_readable(&list, facts->namespace);
    Usec duration = MAX(own.duration, shared.duration), due = 0;
    if (verdict->due != NEVER) {
        check_restarts(&list, MAX(own.restarts, shared.restarts));
        due = duration > 0 ? check_duration(&list, duration) : 0;
    }
    if (list.verdict.outcome != OUTCOME_DUE || due > verdict->due)
        *verdict = checklist_end(&list, due, "%s, and " DURATION_THRESHOLD_KEY " is %s", verdict->finding,
                                 format_duration(duration).text);
}
