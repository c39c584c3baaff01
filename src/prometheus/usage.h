/* usage.h: what Prometheus says about the use of nodes during the last MinEmptyDuration. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

typedef struct NodeUsage {
    Usec span;
    bool awaited;  /* nothing else is known yet */
    char *error;   /* why there is no answer to rely on, or NULL */
    bool unbroken; /* it has data for the whole span, so a node that it does not name was unused all that time */
    char **used;   /* the nodes that had a pod other than a DaemonSet's or a static one */
} NodeUsage;

void node_usage_done(NodeUsage *usage);
/* It has the last word on how long that node has been empty, whether that word removes the node or keeps it. */
bool node_usage_decides(const NodeUsage *usage, const char *node);
