#include "track/sharing.h"

#define SPAN (15 * MINUTE)
#define OTHERS 2
/* When an outage ends, each victim finds out only at its next try, and a kubelet's back-off is up to five minutes. */
#define TIME_TO_RECOVER (15 * MINUTE)

Sharing failure_sharing(const WorkloadMemory *own, const Set *failing, Usec now) {
    if (!workload_worked_before(own))
        return (Sharing){ SHARED_NOT };

    Usec began = own->failing_since ? own->failing_since : now;
    size_t at_once = 0;
    size_t same_registry = 0;
    const WorkloadMemory *other;
    SET_FOREACH(other, failing) {
        if (other == own || !workload_worked_before(other))
            continue;
        at_once += llabs(other->failing_since - began) <= SPAN;
        same_registry += own->failing_registry && other->failing_registry == own->failing_registry && !other->hold;
    }
    if (same_registry >= OTHERS)
        return (Sharing){ SHARED_REGISTRY, same_registry };
    return (Sharing){ at_once >= OTHERS ? SHARED_MOMENT : SHARED_NOT, at_once };
}

bool note_sharing(WorkloadMemory *own, const Set *failing, Usec now) {
    Usec before = own->shared_until;
    if (!own->failing_since)
        own->shared_until = 0;
    else if (failure_sharing(own, failing, now).cause != SHARED_NOT)
        own->shared_until = NEVER;
    else if (before == NEVER)
        own->shared_until = now + TIME_TO_RECOVER;
    return own->shared_until != before;
}
