/* The fleet in one line, as systemctl status shows it. */
#include "base/text.h"
#include "monitor/health.h"

typedef struct Totals {
    size_t current, live, standing_by, held, withheld;
    const char *troubled;
} Totals;

static void add_cluster(Totals *totals, const Cluster *cluster) {
    CLEANUP(health_done) Health health = cluster_connection(cluster);
    if (health.fresh && !cluster->wrong_cluster)
        totals->current++;
    else if (!totals->troubled)
        totals->troubled = cluster->name;

    bool live = cluster_is_live(cluster);
    totals->live += live;
    totals->standing_by += live && !cluster_leads(cluster);

    const WorkloadMemory *memory;
    SET_FOREACH(memory, tracker_workloads(cluster->tracker))
        totals->held += memory->hold != NULL;
    const Case *item;
    SET_FOREACH(item, agenda_cases(member_of(cluster)->agenda))
        totals->withheld += item->outcome == OUTCOME_WITHHELD;
}

char *fleet_summary(const Fleet *fleet) {
    CLEANUP_STRV char **warnings = fleet_warnings(fleet);
    if (!fleet->n_clusters || store_trouble(fleet->store))
        return text_printable(warnings[0]);

    Totals totals = { 0 };
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        add_cluster(&totals, *cluster);

    Buffer line = { 0 };
    buffer_printf(&line, "%zu of %zu cluster%s current", totals.current, fleet->n_clusters,
                  plural((int64_t)fleet->n_clusters));
    if (totals.troubled)
        buffer_printf(&line, " (not %s%s)", totals.troubled,
                      fleet->n_clusters - totals.current > 1 ? " and others" : "");
    if (totals.live)
        buffer_printf(&line, ", %zu with live rules", totals.live);
    else
        buffer_printf(&line, ", dry run only");
    if (totals.standing_by)
        buffer_printf(&line, ", standing by in %zu", totals.standing_by);
    buffer_printf(&line, "; %zu held, %zu withheld", totals.held, totals.withheld);
    size_t pauses = pauses_in_force_count(fleet->pauses, clock_wall());
    if (pauses)
        buffer_printf(&line, ", %zu pause%s", pauses, plural((int64_t)pauses));
    if (fleet->reload_error)
        buffer_printf(&line, "; the last reload was refused");
    return buffer_take(&line);
}
