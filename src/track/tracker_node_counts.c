/* How many nodes are down, and the memory of the last mass failure. */
#include <errno.h>

#include "track/tracker_private.h"

#define TOPIC "cluster"
#define KEY "mass-failure"
#define REMOVED_WORKER "removed worker: "
#define REMOVED_CONTROL_PLANE "removed control-plane node: "
/* Workloads need this long to find their dependencies again after the nodes return. */
#define QUIET_PERIOD (30 * MINUTE)

static const Field *const fields = FIELDS(FIELD(MassFailure, peak), FIELD(MassFailure, quiet_until),
                                          FIELD(MassFailure, outage_peak), FIELD(MassFailure, outage_end));

int tracker_load_mass_failure(Tracker *tracker) {
    CLEANUP_JSON json_object *json = NULL;
    int r = store_get_note(tracker->store, tracker->cluster, TOPIC, KEY, &json);
    fields_from_json(fields, json, &tracker->mass_failure);
    return r == -ENOENT ? 0 : r;
}

void note_node_removal(Quotas *quotas, const char *node, bool worker, Usec now) {
    CLEANUP_FREE char *key = xasprintf("%s%s", worker ? REMOVED_WORKER : REMOVED_CONTROL_PLANE, node);
    quotas_spend(quotas, key, 0, now);
}

static size_t count_removed(const Tracker *tracker, const View *source, const char *prefix, Usec now) {
    CLEANUP_STRV char **keys = quotas_keys(tracker->quotas);
    size_t count = 0;
    STRV_FOREACH(key, keys)
        if (startswith(*key, prefix) && quotas_get(tracker->quotas, *key, DAY, now).spent > 0)
            count += !view_find(source, KIND_NODE, NULL, startswith(*key, prefix));
    return count;
}

NodeCounts tracker_count_nodes(const Tracker *tracker, const View *source, UnhealthyLimit limit, Usec now) {
    const MassFailure *last = &tracker->mass_failure;
    NodeCounts counts = { 0 };
    counts.workers = counts.workers_down = count_removed(tracker, source, REMOVED_WORKER, now);
    counts.removed = counts.workers + count_removed(tracker, source, REMOVED_CONTROL_PLANE, now);
    counts.total = counts.unhealthy = counts.recent = counts.removed;

    const Node *node;
    SET_FOREACH(node, view_all(source, KIND_NODE)) {
        bool worker = !tracker_node_roles(tracker, source, node);
        counts.total++;
        counts.workers += worker;
        /* One that cannot be read may be down too. */
        if (!node_is_unhealthy(node) && !node->object.damaged)
            continue;
        counts.unhealthy++;
        counts.workers_down += worker;
        if (now - tracker_node(tracker, node, now).since < DAY)
            counts.recent++;
    }

    counts.limit = limit.percent ? (counts.total * limit.value + 99) / 100 : limit.value;
    bool unlimited = limit.percent && limit.value >= 100;
    counts.too_many_down = !unlimited && (counts.unhealthy > counts.limit || 2 * counts.workers_down > counts.workers);

    if (counts.recent > counts.limit)
        counts.quiet_until = NEVER;
    else if (last->peak > counts.limit)
        counts.quiet_until = last->quiet_until == NEVER ? now + QUIET_PERIOD : last->quiet_until;
    /* An outage that was one only by a lower MaxUnhealthy starts nothing over. */
    if (!unlimited && !counts.too_many_down && last->outage_peak > MIN(counts.limit, counts.workers / 2))
        counts.calm_since = MIN(last->outage_end, now);
    return counts;
}

NodeCounts tracker_observe_nodes(Tracker *tracker, UnhealthyLimit limit, Usec now) {
    NodeCounts counts = tracker_count_nodes(tracker, tracker->view, limit, now);
    MassFailure *last = &tracker->mass_failure, before = *last;

    last->peak = counts.quiet_until > now ? MAX(last->peak, counts.recent) : 0;
    last->quiet_until = last->peak ? counts.quiet_until : 0;
    if (counts.too_many_down) {
        last->outage_peak = MAX(counts.unhealthy, last->outage_end == NEVER ? last->outage_peak : 0);
        last->outage_end = NEVER;
    } else if (last->outage_end == NEVER)
        last->outage_end = now;

    if (memcmp(last, &before, sizeof before) != 0)
        store_remember(tracker->store, tracker->cluster, TOPIC, KEY, fields_to_json(fields, last));
    return counts;
}
