/* The guards on draining and rebooting a node. */
#include "rules/guards.h"

char *guard_one_at_a_time(const Facts *facts, UNUSED Usec *recheck) {
    const Node *other = facts->repair.other;
    return other ? xasprintf("node %s is being repaired, and only one node is drained or rebooted at a time",
                             other->object.name)
                 : NULL;
}

/* A fault that all nodes share need not make one of them not Ready, and would have them cordoned one by one. */
char *guard_nodes_troubled(const Facts *facts, Usec *recheck) {
    const NodeCounts *counts = &facts->node_counts;
    if (!counts->too_many_troubled)
        return NULL;
    *recheck = MIN(*recheck, facts->now + MINUTE);
    return xasprintf(
        "%zu of %zu nodes are down, sick or under repair, so they may share a fault. None is drained until "
        "%zu or fewer are (MaxUnhealthy), and no more than half of the workers",
        counts->troubled, counts->total, counts->limit);
}
