/* A count is {uid, entries, until}. */
#include "judge/repair_count.h"

#include "base/text.h"

#define PREFIX "repairs: "

const char *repair_count_entries(const Cluster *cluster, const Node *node) {
    CLEANUP_FREE char *key = xasprintf(PREFIX "%s", node->object.name);
    json_object *count = quotas_value(cluster->quotas, key);
    bool same_node = count && streq(json_get_string(count, "uid"), format_uid(node->object.uid).text);
    return same_node ? json_get_string(count, "entries") : NULL;
}

void repair_count_note(Cluster *cluster, const Node *node, Rate limit) {
    const Repair *repair = &node->repair;
    if (repair->by || repair->step == REPAIR_QUARANTINED || !limit.count ||
        cluster_now(cluster) >= usec_add(repair->began, limit.window))
        return;
    CLEANUP_STRV char **counted = repairs_since(repair_count_entries(cluster, node), repair->began - SECOND);
    if (counted)
        return;

    CLEANUP_STRV char **recent = repairs_since(repair_count_entries(cluster, node), repair->began - limit.window);
    strv_addf(&recent, "%s %s", format_time(repair->began).text, or_else(repair->reason, ""));
    CLEANUP_FREE char *key = xasprintf(PREFIX "%s", node->object.name);
    CLEANUP_FREE char *entries = strv_join(recent, ", ");
    json_object *count = json_new_object();
    json_set_string(count, "uid", format_uid(node->object.uid).text);
    json_set_string(count, "entries", entries);
    json_set_integer(count, "until", usec_add(repair->began, limit.window));
    quotas_set_value(cluster->quotas, key, count, repair->began);
}

void repair_count_reset(Cluster *cluster, const char *name) {
    CLEANUP_FREE char *key = xasprintf(PREFIX "%s", name);
    if (quotas_value(cluster->quotas, key))
        quotas_set_value(cluster->quotas, key, NULL, 0);
}

void repair_count_sweep(Cluster *cluster) {
    CLEANUP_STRV char **keys = quotas_keys(cluster->quotas);
    STRV_FOREACH(key, keys)
        if (startswith(*key, PREFIX) &&
            cluster_now(cluster) >= json_get_integer(quotas_value(cluster->quotas, *key), "until", NEVER))
            repair_count_reset(cluster, startswith(*key, PREFIX));
}
