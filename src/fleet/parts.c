#include "fleet/part.h"

extern const ClusterPart part_alerts;

const ClusterPart *const cluster_parts[] = {
    &part_alerts,
};
const size_t n_cluster_parts = ELEMENTSOF(cluster_parts);
