#include "track/sharing.h"

#include "base/text.h"

#define OTHERS 2
/* When an outage ends, each victim finds out only at its next try, and a kubelet's back-off is up to five minutes. */
#define TIME_TO_RECOVER (15 * MINUTE)

bool workload_worked_before(const WorkloadMemory *memory) {
    return memory->template && (memory->healthy_template == memory->template ||
                                (memory->failing_registry && memory->ran_template == memory->template));
}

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
        at_once += llabs(other->failing_since - began) <= SAME_TIME;
        same_registry += own->failing_registry && other->failing_registry == own->failing_registry && !other->hold;
        if ((own->failing_registry ? same_registry : at_once) == MANY_FAILURES)
            break;
    }
    if (same_registry >= OTHERS)
        return (Sharing){ SHARED_REGISTRY, same_registry };
    return (Sharing){ at_once >= OTHERS ? SHARED_MOMENT : SHARED_NOT, MIN(at_once, MANY_FAILURES) };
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

Unpullable find_unpullable(const Replicas *replicas, const WorkloadMemory *memory) {
    Unpullable found = { 0 };
    ARRAY_FOREACH(replica, replicas->items, replicas->count)
        CONTAINER_FOREACH(container, replica->pod)
            if (is_pull_failure(container_wait_reason(replica->pod, container)) &&
                (!found.image || container->pull_failure > found.failure))
                found = (Unpullable){ or_else(container->image, "its image"), replica->pod, container->pull_failure,
                                      container->last.state == RUN_TERMINATED };
    if (found.image && found.failure == PULL_UNEXPLAINED)
        found.failure = (PullFailure)memory->pull_failure;
    return found;
}

/* By Docker's rule for a first part that is no host name. */
Atom registry_of(const char *image) {
    size_t length = strcspn(image, "/");
    bool named = image[length] && (strcspn(image, ".:") < length || startswith(image, "localhost/"));
    return named ? atom_get_bytes(image, length) : atom_get("docker.io");
}

size_t others_refused_by(Atom registry, const WorkloadMemory *own, const Set *failing) {
    size_t count = 0;
    const WorkloadMemory *other;
    SET_FOREACH(other, failing)
        count += other != own && !other->hold && other->failing_registry == registry &&
                 other->pull_failure != PULL_NO_SUCH_IMAGE;
    return count;
}
