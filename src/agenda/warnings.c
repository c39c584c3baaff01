/* The Events that tell a team what is about to happen, and of an annotation that cannot be read. */
#include "agenda/private.h"
#include "base/text.h"
#include "config/window.h"

/* By default the API server keeps an Event for an hour. */
#define REPEAT_AFTER (50 * MINUTE)
#define CORRECT_AFTER (5 * MINUTE)

static void send_event(const Cluster *cluster, const Object *object, const char *reason, const char *message) {
    CLEANUP(record_freep) Record *about = record_about(object, ACTION_NONE, RESULT_NONE);
    text_set(&about->cluster, cluster->name);
    report_event(cluster->reporter, about, reason, message);
}

/* A time that has moved is corrected: at once if the stop comes sooner than the team was told. */
static bool is_news(const Episode *episode, Usec due, Usec now) {
    if (!episode || now - episode->warned_at >= REPEAT_AFTER)
        return true;
    due = MAX(due, now);
    return due < episode->warned_of - MINUTE ||
           (due > MAX(episode->warned_of, now) + MINUTE && now - episode->warned_at >= CORRECT_AFTER);
}

/* NULL unless the stop waits for a count, and so has no time. */
static const char *awaited_count(const Cluster *cluster, const Object *object, const Verdict *verdict) {
    if (verdict->outcome != OUTCOME_WAITING || verdict->due != NEVER)
        return NULL;
    if (streq(verdict->failed_check, RESTART_THRESHOLD_KEY))
        return "once it has restarted often enough";
    const WorkloadMemory *memory = tracker_workload(cluster->tracker, object->uid);
    bool counts_jobs = memory && memory->failed_jobs && verdict->policy->crash_loop.failed_jobs;
    return counts_jobs ? "once enough Jobs in a row have failed" : NULL;
}

static char *describe_time(const Verdict *verdict, const Verdict *then, Usec due) {
    if (verdict->policy->approve)
        return xasprintf("at %s or later, if an operator approves", format_time(due).text);
    bool restarts = streq(verdict->reason, "CrashLoopBackOff") && due == verdict->due;
    return xasprintf("at %s%s", format_time(due).text,
                     then->guard == GUARD_RATE_LIMIT ? " or later"
                     : restarts                      ? ", or sooner if its restarts mount"
                                                     : "");
}

static void warn_of_stop(const Agenda *agenda, const Object *object, const Verdict *verdict) {
    Cluster *cluster = agenda->cluster;
    Usec now = cluster_now(cluster);
    const Episode *episode = episodes_get(cluster->episodes, object->uid);
    const Policy *policy = verdict->policy;
    const char *count = awaited_count(cluster, object, verdict);
    if (verdict->due == NEVER && !count)
        return;
    Usec due = count ? now : MAX(verdict->due, now);
    if (policy->window)
        due = windows_next_open(policy->window, due);
    if (!is_news(episode, due, now) || (episode && episode->denied_by))
        return;
    Verdict then = judge_object(agenda->judge, object, (JudgeOptions){ .ahead = true, .no_lookups = true });
    if (then.guard && !(BIT(then.guard) & GUARDS_THAT_DEFER))
        return;

    CLEANUP_FREE char *when = count ? xstrdup(count) : describe_time(verdict, &then, due);
    CLEANUP_FREE char *message = xasprintf(
        "reapd will %s this %s%s %s: %s (policy: %s). To prevent that, fix it, or for one more day run: kubectl "
        "annotate --overwrite -n %s %s/%s " IGNORE_UNTIL_KEY "=%s",
        action_info(verdict->action)->verb.to_do, kind_info(object->kind)->name,
        action_does(verdict->action, REMOVES_REPLICAS) ? " to 0 replicas" : "", when, verdict->finding, policy->name,
        object->namespace, kind_info(object->kind)->label, object->name, format_time(due + DAY).text);
    send_event(cluster, object, "WorkloadWillBeStopped", message);
    episodes_note_warning(cluster->episodes, object, now, due);
}

void warn_team(Agenda *agenda, Case *item, const Object *object, const Verdict *verdict) {
    const Cluster *cluster = agenda->cluster;
    if (!cluster->config->events || cluster->read_only || cluster->wrong_cluster || !cluster_leads(cluster))
        return;
    if (verdict->unreadable && !item->told_unreadable)
        send_event(cluster, object, "InvalidAnnotation", verdict->finding);
    item->told_unreadable = verdict->unreadable;

    bool comes = verdict->outcome == OUTCOME_WAITING || (BIT(verdict->guard) & GUARDS_THAT_DEFER);
    if (comes && action_does(verdict->action, STOPS_WORKLOAD) && !action_does(verdict->action, FOLLOWS_UP) &&
        !verdict->dry_run)
        warn_of_stop(agenda, object, verdict);
}
