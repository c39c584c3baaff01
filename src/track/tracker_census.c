/* How many nodes are down, and the memory of the last mass failure. */
#include <errno.h>

#include "track/tracker_private.h"

#define TOPIC "cluster"
#define KEY "mass-failure"
#define REMOVED_WORKER "removed worker: "
#define REMOVED_CONTROL_PLANE "removed control-plane node: "
/* Workloads need this long to find their dependencies again after the nodes return. */
#define QUIET_PERIOD (30 * MINUTE)

int tracker_load_census(Tracker *tracker) {
    CLEANUP_JSON json_object *json = NULL;
    int r = store_get_note(tracker->store, tracker->cluster, TOPIC, KEY, &json);
    tracker->mass_failure_peak = (size_t)json_get_integer(json, "peak", 0);
    tracker->quiet_until = json_get_integer(json, "quiet_until", 0);
    tracker->outage_peak = (size_t)json_get_integer(json, "outage_peak", 0);
    tracker->outage_end = json_get_integer(json, "outage_end", 0);
    return r == -ENOENT ? 0 : r;
}

void census_note_removal(Quotas *quotas, const char *node, bool worker, Usec now) {
    CLEANUP_FREE char *key = xasprintf("%s%s", worker ? REMOVED_WORKER : REMOVED_CONTROL_PLANE, node);
    quotas_spend(quotas, key, 0, now);
}

static size_t count_removed(const Tracker *tracker, const View *source, const char *prefix, Usec now) {
    CLEANUP_STRV char **names = quotas_open(tracker->quotas, prefix, DAY, now);
    size_t count = 0;
    STRV_FOREACH(name, names)
        count += !view_find(source, KIND_NODE, NULL, *name);
    return count;
}

Census tracker_count_nodes(const Tracker *tracker, const View *source, UnhealthyLimit limit, Usec now) {
    Census census = { 0 };
    census.workers = census.workers_down = count_removed(tracker, source, REMOVED_WORKER, now);
    census.removed = census.workers + count_removed(tracker, source, REMOVED_CONTROL_PLANE, now);
    census.total = census.unhealthy = census.recent = census.removed;

    const Node *node;
    SET_FOREACH(node, view_all(source, KIND_NODE)) {
        bool worker = !tracker_node_roles(tracker, source, node);
        census.total++;
        census.workers += worker;
        /* One that cannot be read may be down too. */
        if (!node_is_unhealthy(node) && !node->object.damaged)
            continue;
        census.unhealthy++;
        census.workers_down += worker;
        if (now - tracker_node(tracker, node, now).since < DAY)
            census.recent++;
    }

    census.limit = limit.percent ? (census.total * limit.value + 99) / 100 : limit.value;
    bool unlimited = limit.percent && limit.value >= 100;
    census.too_many_down = !unlimited && (census.unhealthy > census.limit || 2 * census.workers_down > census.workers);

    if (census.recent > census.limit)
        census.quiet_until = NEVER;
    else if (tracker->mass_failure_peak > census.limit)
        census.quiet_until = tracker->quiet_until == NEVER ? now + QUIET_PERIOD : tracker->quiet_until;
    /* An outage that was one only by a lower MaxUnhealthy starts nothing over. */
    if (!unlimited && !census.too_many_down && tracker->outage_peak > MIN(census.limit, census.workers / 2))
        census.calm_since = MIN(tracker->outage_end, now);
    return census;
}

static bool note_quiet(Tracker *tracker, const Census *census, Usec now) {
    size_t peak = census->quiet_until > now ? MAX(tracker->mass_failure_peak, census->recent) : 0;
    Usec quiet_until = peak ? census->quiet_until : 0;
    bool changed = peak != tracker->mass_failure_peak || quiet_until != tracker->quiet_until;
    tracker->mass_failure_peak = peak;
    tracker->quiet_until = quiet_until;
    return changed;
}

static bool note_outage(Tracker *tracker, const Census *census, Usec now) {
    bool was_on = tracker->outage_end == NEVER;
    if (!census->too_many_down) {
        tracker->outage_end = was_on ? now : tracker->outage_end;
        return was_on;
    }
    if (was_on && census->unhealthy <= tracker->outage_peak)
        return false;
    tracker->outage_peak = census->unhealthy;
    tracker->outage_end = NEVER;
    return true;
}

Census tracker_take_census(Tracker *tracker, UnhealthyLimit limit, Usec now) {
    Census census = tracker_count_nodes(tracker, tracker->view, limit, now);
    bool changed = note_quiet(tracker, &census, now);
    if (note_outage(tracker, &census, now) || changed) {
        json_object *json = json_new_object();
        json_set_integer(json, "peak", (int64_t)tracker->mass_failure_peak);
        json_set_integer(json, "quiet_until", tracker->quiet_until);
        json_set_integer(json, "outage_peak", (int64_t)tracker->outage_peak);
        json_set_integer(json, "outage_end", tracker->outage_end);
        store_remember(tracker->store, tracker->cluster, TOPIC, KEY, json);
    }
    return census;
}
