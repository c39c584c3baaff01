#include "fleet/part.h"

extern const ClusterPart part_alerts;
extern const ClusterPart part_lease_reader;
extern const ClusterPart part_policy_objects;
extern const ClusterPart part_standby;

const ClusterPart *const cluster_parts[] = {
    &part_alerts, &part_policy_objects, &part_standby,
    &part_lease_reader, /* after the standby, which resets cluster->leads */
};
const size_t n_cluster_parts = ELEMENTSOF(cluster_parts);
