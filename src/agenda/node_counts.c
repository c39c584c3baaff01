/* Keeps the count of unhealthy nodes current. */
#include "agenda/private.h"

#include "judge/facts.h"

/* While nodes keep changing, counting them may take one part in this many of the time. */
#define COUNTING_SHARE 100

void agenda_count_nodes(Agenda *agenda) {
    Cluster *cluster = agenda->cluster;
    Usec now = cluster_now(cluster), began = clock_boot();
    UnhealthyLimit limit = cluster_unhealthy_limit(cluster);
    const NodeCounts before = cluster->node_counts, *after = &cluster->node_counts;

    if (cluster_lacks_nodes(cluster))
        cluster->node_counts = (NodeCounts){ 0 };
    else if (cluster_sees(cluster, KIND_NODE, NULL))
        cluster->node_counts = tracker_observe_nodes(cluster->tracker, limit, now);
    else
        cluster->node_counts = tracker_count_nodes(cluster->tracker, cluster->view, limit, now);
    count_troubled_nodes(cluster, cluster->view, &cluster->node_counts);

    agenda->node_counts_changed = false;
    agenda->next_count = began + MIN(COUNTING_SHARE * (clock_boot() - began), SECOND);
    /* In a mass failure, each further node would have all the others judged again. */
    bool same = (after->too_many_down || after->too_many_troubled) && before.too_many_down == after->too_many_down &&
                before.too_many_troubled == after->too_many_troubled && before.quiet_until == after->quiet_until;
    agenda->guards_to_review |= guards_woken_by(CHANGE_NODES, 0) & ~(same ? BIT(GUARD_MASS_FAILURE) : 0);
}
