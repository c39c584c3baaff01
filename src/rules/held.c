/* A workload that was stopped: when it is tried again, or brought back. */
#include <inttypes.h>

#include "rules/checklist.h"

static Usec hold_began(const Marks *marks) {
    Usec at = 0;
    (void)time_parse(marks->at, &at);
    return at;
}

static Usec last_stop(const Marks *marks) {
    return MAX(hold_began(marks), usec_of(MAX(marks->retry_started, marks->retry_failed)));
}

static Usec retry_wait(const CrashLoopSettings *settings, const Marks *marks) {
    Usec wait = settings->retry_after;
    if (last_stop(marks) - hold_began(marks) >= DAY)
        return MAX(wait, DAY);
    return wait >= HOUR ? wait : MIN(wait << MIN(marks->retries, 12), HOUR);
}

/* A retry's start must read as later than the last failure, since view/reduce_workload.c tells them apart by that. */
static Usec earliest_retry(const Marks *marks) {
    return MAX(hold_began(marks), usec_of(marks->retry_failed) + SECOND);
}

/* A daily CronJob whose wait ends just after its run would lose a whole day, so the nearer of two runs is taken. */
Usec next_retry(const CrashLoopSettings *settings, const Workload *workload, const Marks *marks, Usec now) {
    Usec due = MAX(usec_add(last_stop(marks), retry_wait(settings, marks)), earliest_retry(marks));
    Usec later = timetable_start(workload, due, false);
    if (later != due && later != NEVER) {
        Usec from = MAX(due - MIN(later - due, DAY / 2), earliest_retry(marks));
        due = MIN(due, timetable_start(workload, from, true));
    }
    return timetable_start(workload, MAX(due, now), false);
}

/* Why reapd does not bring it back by itself, or NULL. */
static char *reason_to_stay(const Facts *facts, const Policy *policy, const Marks *marks) {
    const Workload *workload = as_workload(facts->object);
    if (!marks->intent && !facts->memory->hold)
        return xstrdup("reapd did not stop it");
    if (!policy)
        return xstrdup("no [CrashLoop] section covers it any more");
    if (workload->object.deleted)
        return xstrdup("it is being deleted");
    /* Not reapd/ignore-until, which a team sets to keep it running, and may set a moment too late. */
    if (workload->object.ignored || (facts->namespace && facts->namespace->ignored))
        return xasprintf("%s has " IGNORE_KEY, workload->object.ignored ? "it" : "its namespace");
    if (workload->stopped && workload->stopped_by_reapd && workload->applied_by_other)
        return xasprintf("someone else has applied the same value of %s", kind_info(workload->object.kind)->stop_key);
    if (kind_is(workload->object.kind, SCALED) && marks->previous_replicas <= 0 && !facts->memory->hold)
        return xstrdup("its annotations hold no usable replica count");
    if (timetable_start(workload, facts->now, false) == NEVER)
        return xstrdup("reapd cannot tell when its next run is, from its schedule and time zone");
    return NULL;
}

/* Sets the action, its reason and *RET_WHY. Returns when it is due, or NEVER. */
static Usec choose(Checklist *list, const Marks *marks, char **ret_why) {
    const Facts *facts = list->facts;
    const WorkloadMemory *memory = facts->memory;
    const CrashLoopSettings *settings = &list->verdict.policy->crash_loop;
    bool retries = settings->retry_after != NEVER;
    list->verdict.action = retries ? ACTION_RETRY : ACTION_RESTORE;

    if (retries && usec_of(memory->job_succeeded) > last_stop(marks)) {
        list->verdict.action = ACTION_RESTORE;
        list->verdict.reason = "job-succeeded";
        *ret_why = xstrdup("a Job of it has succeeded");
    } else if (memory->changed_while_held && settings->restore_on_change) {
        list->verdict.reason = "template-changed";
        *ret_why = xstrdup("its pod template changed");
    } else if (retries && memory->recovered_peer) {
        list->verdict.reason = "peer-recovered";
        *ret_why = xasprintf("%s began failing at the same time, and has recovered", memory->recovered_peer);
    } else {
        list->verdict.reason = "retry-after";
        *ret_why = xasprintf("it has been stopped for %s", format_age(last_stop(marks), facts->now).text);
        return next_retry(settings, as_workload(facts->object), marks, facts->now);
    }
    /* Its controller must have seen the stop, or a pod from before would pass for the new one. */
    bool pods_remain = retries && facts->replicas.count > 0 && kind_is(facts->object->kind, SCALED);
    Usec from = pods_remain ? last_stop(marks) + MIN(settings->retry_after, MINUTE) : 0;
    from = MAX(from, retries && marks->retries ? earliest_retry(marks) : 0);
    return timetable_start(as_workload(facts->object), MAX(from, facts->now), false);
}

/* A team that asks for more patience gets it in a retry too. */
static Verdict patient_retry(const Facts *facts, const Policy *policy, const Marks *marks, Checks *checks) {
    Verdict verdict = rule_retry(facts, policy, marks, checks);
    if (verdict.action == ACTION_RETRY_FAILED)
        apply_patience(facts, &verdict, checks);
    verdict.outcome = MAX(verdict.outcome, OUTCOME_HELD);
    return verdict;
}

Verdict rule_held(const Facts *facts, const Policy *policy, Checks *checks) {
    const Record *hold = facts->memory->hold;
    const Marks *marks = workload_marks(as_workload(facts->object), facts->memory);
    marks = marks ? marks : &facts->memory->marks;
    if (!as_workload(facts->object)->stopped && marks_show_retry(marks))
        return patient_retry(facts, policy, marks, checks);

    Checklist list = checklist_begin(facts, policy, ACTION_RETRY, checks);
    CLEANUP_FREE char *story = hold ? xasprintf("stopped at %s (%s)", format_time(hold->time).text, hold->message)
                                    : xasprintf("its annotations say that it was stopped: %s", marks->reason);
    CLEANUP_FREE char *undo = hold ? xasprintf(". To restore it: reapctl restore %" PRId64, hold->id) : xstrdup("");
    CLEANUP_FREE char *stays = reason_to_stay(facts, policy, marks);
    if (stays) {
        check_that(&list, false, OUTCOME_HELD, "held", NULL, "%s. It is not retried, because %s%s", story, stays, undo);
        return list.verdict;
    }

    CLEANUP_FREE char *why = NULL;
    Usec due = choose(&list, marks, &why);
    if (due == NEVER) {
        check_that(&list, false, OUTCOME_HELD, "RestoreOnChange", policy->crash_loop.restore_on_change ? "yes" : "no",
                   "%s, and its pod template has %s since. RetryAfter is off%s", story,
                   facts->memory->changed_while_held ? "changed" : "not changed", undo);
        return list.verdict;
    }
    if (due <= facts->now)
        return checklist_end(&list, due, "%s", why);

    check_that(&list, false, OUTCOME_HELD, "held", NULL, "the next %s is at %s; %s%s", action_name(list.verdict.action),
               format_time(due).text, story, undo);
    list.verdict.due = list.verdict.recheck = due;
    return list.verdict;
}
