/* When each kubelet was last heard. */
#include "track/tracker_private.h"

typedef struct LeaseEntry {
    Uid uid;
    LeaseMemory memory;
} LeaseEntry;

LeaseMemory tracker_lease(const Tracker *tracker, const Lease *lease, Usec now) {
    const LeaseEntry *entry = set_get(&tracker->leases, &lease->object.uid);
    return lease_memory_advance(entry ? entry->memory : (LeaseMemory){ 0 }, lease, now);
}

void tracker_note_lease(Tracker *tracker, const Lease *before, const Lease *after, Usec now) {
    if (!after) {
        free(set_remove(&tracker->leases, &before->object.uid));
        return;
    }
    LeaseEntry *entry = NEW(LeaseEntry);
    *entry = (LeaseEntry){ after->object.uid, tracker_lease(tracker, after, now) };
    free(set_put(&tracker->leases, entry));
}
