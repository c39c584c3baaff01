/* When a workload began to fail, and when it has proved healthy. */
#include "track/sharing.h"
#include "track/workload_private.h"

typedef struct Trouble {
    size_t pods, failing;
    const char *reason;
    Usec since, until;
} Trouble;

static void find_trouble_in(Trouble *trouble, const Replica *replica, const Observation *seen) {
    CONTAINER_FOREACH(container, replica->pod) {
        const char *reason = container_fault(replica->pod, container, seen->now);
        Usec since = replica->memory.unready_since;
        if (!strv_contains(seen->signs->wait_reasons, reason)) {
            Usec until = usec_add(usec_of(container->last.finished), seen->signs->restart_window);
            reason = container_exit_reason(container);
            if (!strv_contains(seen->signs->exit_reasons, reason) ||
                container->restarts < seen->signs->restart_threshold || until <= seen->now)
                continue;
            since = replica->memory.exits_since;
            trouble->until = MIN(trouble->until, until);
        }
        trouble->reason = reason;
        trouble->since = MIN(trouble->since, since ? since : seen->now);
        trouble->failing++;
        return;
    }
}

static Trouble find_trouble(const Observation *seen) {
    Trouble trouble = { .since = NEVER, .until = NEVER };
    ARRAY_FOREACH(replica, seen->replicas->items, seen->replicas->count)
        if (replica->current) {
            trouble.pods++;
            find_trouble_in(&trouble, replica, seen);
        }
    return trouble;
}

static bool note_failing(WorkloadMemory *memory, const Observation *seen, const Trouble *trouble) {
    Unpullable unpullable = find_unpullable(seen->replicas, memory);
    Atom registry = unpullable.image ? registry_of(unpullable.image) : NULL;
    bool changed =
        registry != memory->failing_registry || unpullable.failure != memory->pull_failure || !memory->failing_since;
    atom_unref(memory->failing_registry);
    memory->failing_registry = registry;
    memory->pull_failure = unpullable.failure;

    if (!memory->failing_since) {
        memory->failing_since = trouble->since;
        atom_set(&memory->failing_reason, trouble->reason);
        CLEANUP_FREE char *message = trouble->failing
                                         ? xasprintf("%zu of %zu pod%s in %s", trouble->failing, trouble->pods,
                                                     plural((int64_t)trouble->pods), trouble->reason)
                                         : xasprintf("its Job %s failed", memory->failed_job);
        workload_record_history(seen, memory, ACTION_FAILING, message);
    }
    return changed;
}

static bool forget_failing(WorkloadMemory *memory) {
    bool was_failing = memory->failing_since;
    memory->failing_since = 0;
    memory->pull_failure = PULL_UNEXPLAINED;
    atom_set(&memory->failing_reason, NULL);
    atom_set(&memory->failing_registry, NULL);
    return was_failing;
}

static bool note_ran(WorkloadMemory *memory, const Observation *seen) {
    if (memory->ran_template == memory->template || !seen->workload->rolled_out)
        return false;
    ARRAY_FOREACH(replica, seen->replicas->items, seen->replicas->count)
        if (replica->pod->ready && made_from_template(memory, &replica->pod->object)) {
            memory->ran_template = memory->template;
            return true;
        }
    return false;
}

/* When it will have proved healthy, if nothing changes. */
static Usec healthy_at(const WorkloadMemory *memory, const Observation *seen) {
    const Replicas *replicas = seen->replicas;
    if (kind_is(seen->workload->object.kind, RUNS_JOBS)) {
        const Job *job = replicas->newest_job;
        return job && job->succeeded && made_from_template(memory, &job->object) ? seen->now : NEVER;
    }
    if (!seen->workload->rolled_out || replicas->count < (size_t)seen->workload->replicas)
        return NEVER;

    Usec since = memory->template_since;
    ARRAY_FOREACH(replica, replicas->items, replicas->count) {
        const Pod *pod = replica->pod;
        if (!pod->ready)
            return NEVER;
        /* A pod that has stayed Ready has no memory left, so a kubelet whose clock is fast must not delay it. */
        Usec reported = usec_of(MAX(pod->ready_changed, pod->object.created));
        since = MAX(since, replica->memory.ready_since ? replica->memory.ready_since : reported);
    }
    return since + STABLE_READY;
}

static bool note_healthy(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    if (memory->failing_since) {
        CLEANUP_FREE char *message =
            xasprintf("healthy again after %s", format_duration(MAX(seen->now - memory->failing_since, 0)).text);
        workload_record_history(seen, memory, ACTION_RECOVERED, message);
    }
    bool changed = forget_failing(memory) || memory->healthy_template != memory->template ||
                   memory->healthy_replicas != workload->replicas;
    if (memory->healthy_template != memory->template)
        atom_set(&memory->healthy_revision, NULL);
    memory->healthy_template = memory->ran_template = memory->template;
    memory->healthy_replicas = workload->replicas;
    atom_set(&memory->healthy_images, workload->images);
    return changed;
}

bool workload_note_health(WorkloadMemory *memory, const Observation *seen, Usec *ret_next) {
    if (memory->hold || memory->marks.reason)
        return false;
    if (seen->workload->stopped)
        return forget_failing(memory);

    Trouble trouble = find_trouble(seen);
    if (!trouble.failing && memory->failed_jobs)
        trouble = (Trouble){ .reason = FAILED_JOBS, .since = seen->now, .until = NEVER };
    if (trouble.reason) {
        *ret_next = trouble.until;
        return note_failing(memory, seen, &trouble);
    }

    Usec at = healthy_at(memory, seen);
    if (at <= seen->now)
        return note_healthy(memory, seen);
    *ret_next = at;
    return note_ran(memory, seen);
}
