/* What storage systems say about the copies that they keep. */
#include "view/reduce.h"

static void read_replica(LonghornReplica *replica, const Wire__LonghornReplica *message) {
    replica->node = atom_get(message->spec->node_id);
    replica->volume = atom_get(message->spec->volume_name);
    replica->filled = !isempty(message->spec->healthy_at);
    replica->failed = !isempty(message->spec->failed_at);
}
REDUCER(longhorn_replica_reducer, LonghornReplica, wire__longhorn_replica__descriptor, read_replica,
        FIELDS(FIELD(LonghornReplica, node), FIELD(LonghornReplica, volume)));

static void read_ceph_cluster(CephCluster *cluster, const Wire__CephCluster *message) {
    if (!message->status->ceph)
        return;
    cluster->health = atom_get(message->status->ceph->health);
    cluster->checked = seconds_of(message->status->ceph->last_checked);
}
REDUCER(ceph_cluster_reducer, CephCluster, wire__ceph_cluster__descriptor, read_ceph_cluster,
        FIELDS(FIELD(CephCluster, health)));
