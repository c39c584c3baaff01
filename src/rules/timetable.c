/* When a CronJob can be let run. Its controller starts the last run that it has missed at once, however late. */
#include "base/cron.h"
#include "base/zone.h"
#include "rules/checklist.h"

/* A run that starts this late is still on its schedule. It is more than the time between two runs of reapd-once. */
#define LATEST_START (15 * MINUTE)
/* The controller's clock may be a little behind the API server's. */
#define CLOCK_MARGIN (5 * SECOND)

typedef struct Schedule {
    Cron cron;
    const char *zone;
    Usec offset;
    Usec every, base; /* "@every 2h" counts from the last run */
} Schedule;

static Usec next_run(const Schedule *schedule, Usec after) {
    if (schedule->every)
        return schedule->base + ((after - schedule->base) / schedule->every + 1) * schedule->every;
    return cron_next(&schedule->cron, schedule->zone, schedule->offset, after);
}

/* Without a zone the schedule is in the controller's local time, of which only its last run tells. */
static Usec controller_offset(const Cron *cron, Usec last_run) {
    for (Usec offset = 0; last_run && offset <= 14 * HOUR; offset += 15 * MINUTE) {
        if (cron_next(cron, NULL, offset, last_run - 1) == last_run)
            return offset;
        if (cron_next(cron, NULL, -offset, last_run - 1) == last_run)
            return -offset;
    }
    return 0;
}

static Usec start_for(const Schedule *schedule, const Timetable *timetable, Usec from, bool needs_run) {
    Usec forgotten = timetable->deadline == NEVER ? schedule->base : MAX(schedule->base, from - timetable->deadline);
    if (!needs_run && next_run(schedule, forgotten) > from)
        return from;
    Usec run = next_run(schedule, MAX(forgotten, from - LATEST_START));
    return run <= from ? from : usec_add(run, MIN(CLOCK_MARGIN, timetable->deadline / 2));
}

Usec timetable_start(const Workload *workload, Usec from, bool needs_run) {
    const Timetable *timetable = workload->timetable;
    if (!timetable || from == NEVER)
        return from;

    Schedule schedule = { .zone = timetable->zone,
                          .base = usec_of(MAX(timetable->last_scheduled, workload->object.created)) };
    const char *text = or_else(timetable->schedule, "");
    CLEANUP_FREE char *named = NULL;
    if (startswith(text, "TZ=") || startswith(text, "CRON_TZ=")) {
        text = strchr(text, '=') + 1;
        schedule.zone = named = xstrndup(text, strcspn(text, " "));
        text += strlen(named) + strspn(text + strlen(named), " ");
    }
    if (startswith(text, "@every ")) {
        if (duration_parse(startswith(text, "@every "), &schedule.every, NULL) < 0 || !schedule.every)
            return NEVER;
    } else if (!cron_parse(text, &schedule.cron) || (schedule.zone && !zone_exists(schedule.zone)))
        return NEVER;
    else if (!schedule.zone)
        schedule.offset = controller_offset(&schedule.cron, usec_of(timetable->last_scheduled));
    return start_for(&schedule, timetable, from, needs_run);
}
