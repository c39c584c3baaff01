#include "track/workload.h"

#include "base/set.h"
#include "base/text.h"

Record *record_about(const Object *object, ActionType action, Result result) {
    Record *record = record_new(action, result);
    record->kind = object->kind;
    record->namespace = xstrdup(object->namespace);
    record->name = xstrdup(object->name);
    record->uid = xstrdup(format_uid(object->uid).text);
    return record;
}

static uint64_t hash_marks(const Marks *marks) {
    CLEANUP_FREE char *text = xasprintf("%s %s", or_else(marks->at, ""), or_else(marks->intent, ""));
    return hash_bytes(text, strlen(text));
}

/* It is stopped now, but managedFields show that someone started it and stopped it again. */
static bool stopped_by_another(const Workload *workload) {
    /* The API server folds old managers into that name, and a copy from a backup was never started. */
    if (streq(workload->replicas_manager, "ancient-changes") || workload->generation == 1)
        return false;
    return workload->replicas_manager && !workload->stopped_by_reapd;
}

bool workload_left_hold(const Workload *workload, const Record *hold) {
    /* A view that lags behind the scale-down still shows the old replicas. */
    if (workload->generation <= json_get_integer(json_get_object(hold->detail, "intent"), "generation", 0))
        return false;
    return !workload->stopped || stopped_by_another(workload);
}

bool workload_is_adopted(const Workload *workload, const WorkloadMemory *memory) {
    if (!workload->stopped || !workload->marks || (workload->marks->intent && stopped_by_another(workload)))
        return false;
    return !memory || (!memory->hold && memory->spent_marks != hash_marks(workload->marks));
}

bool workload_worked_before(const WorkloadMemory *memory) {
    if (!memory->template)
        return false;
    return memory->healthy_template == memory->template ||
           (memory->failing_registry && memory->ran_template == memory->template);
}

static void record_history(const Observation *seen, const WorkloadMemory *memory, ActionType action,
                           const char *message) {
    if (!seen->covered && !memory->hold)
        return;
    Record *record = record_about(&seen->workload->object, action, RESULT_DONE);
    record->message = xstrdup(message);
    record->reason = xstrdup(action == ACTION_CHANGED ? NULL : memory->failing_reason);
    json_set_string(json_set(record->detail, "evidence", json_new_object()), "images", seen->workload->images);
    if (memory->hold)
        json_set_integer(record->detail, "hold", memory->hold->id);
    seen->sink(seen->userdata, record);
}

static bool note_template(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    bool new_generation = memory->generation != workload->generation;
    memory->generation = workload->generation;
    if (memory->template == workload->template)
        return new_generation;

    if (memory->template && new_generation) {
        memory->template_since = seen->now;
        memory->changed_while_held = memory->hold;
        memory->comebacks[0] = memory->comebacks[1] = 0;
        if (memory->images != workload->images) {
            CLEANUP_FREE char *message = xasprintf("images changed from %s to %s", or_else(memory->images, "none"),
                                                   or_else(workload->images, "none"));
            record_history(seen, memory, ACTION_CHANGED, message);
        } else if (memory->hold)
            record_history(seen, memory, ACTION_CHANGED, "its pod template changed");
    } else if (memory->template) {
        /* Nobody edited it: an upgraded API server encodes the same template differently. */
        if (memory->healthy_template == memory->template)
            memory->healthy_template = workload->template;
        if (memory->ran_template == memory->template)
            memory->ran_template = workload->template;
    }
    memory->template = workload->template;
    atom_set(&memory->images, workload->images);
    return true;
}

void workload_memory_end_hold(WorkloadMemory *memory, const Marks *marks, Usec now) {
    record_free(MOVE(memory->hold));
    memory->changed_while_held = false;
    memory->spent_marks = marks ? hash_marks(marks) : 0;
    memory->restored_at = now;
}

Record *workload_released_record(const Record *hold, const char *message) {
    Record *record = record_new(ACTION_RELEASED, RESULT_DONE);
    record->kind = hold->kind;
    record->namespace = xstrdup(hold->namespace);
    record->name = xstrdup(hold->name);
    record->uid = xstrdup(hold->uid);
    record->policy = xstrdup(hold->policy);
    record->message = xstrdup(message);
    record->releases = true;
    json_set_integer(record->detail, "hold", hold->id);
    return record;
}

static bool is_operator(const char *manager) {
    return startswith(manager, "kubectl") || streq(manager, "reapctl");
}

static void note_release(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    const char *manager = or_else(workload->replicas_manager, "an unknown manager");

    CLEANUP_FREE char *message = NULL;
    if (workload->stopped)
        message = xasprintf("brought back and stopped again, last by %s", manager);
    else if (workload->object.kind == KIND_CRON_JOB)
        message = xasprintf("resumed by %s", manager);
    else
        message = xasprintf("scaled to %d replica%s by %s", workload->replicas, plural(workload->replicas), manager);
    seen->sink(seen->userdata, workload_released_record(memory->hold, message));

    if (!workload->stopped && !memory->changed_while_held && !is_operator(manager)) {
        memory->comebacks[1] = memory->comebacks[0];
        memory->comebacks[0] = seen->now;
        atom_set(&memory->comeback_manager, manager);
    }
    workload_memory_end_hold(memory, workload->marks, seen->now);
}

static bool note_hold(WorkloadMemory *memory, const Observation *seen) {
    const Workload *workload = seen->workload;
    if (memory->hold && workload_left_hold(workload, memory->hold)) {
        note_release(memory, seen);
        return true;
    }
    const Job *job = seen->replicas->newest_job;
    if (workload->stopped && job && !uid_equal(memory->old_job, job->object.uid)) {
        memory->old_job = job->object.uid;
        return true;
    }
    if (!memory->hold && !workload->stopped && workload->marks && memory->spent_marks != hash_marks(workload->marks)) {
        workload_memory_end_hold(memory, workload->marks, seen->now);
        return true;
    }
    return false;
}

/* The host that an image is pulled from, by Docker's rule for a first part that is no host name. */
static Atom registry_of(const char *image) {
    size_t length = strcspn(image, "/");
    bool named = image[length] && (strcspn(image, ".:") < length || startswith(image, "localhost/"));
    return named ? atom_get_bytes(image, length) : atom_get("docker.io");
}

typedef struct Trouble {
    size_t pods, failing;
    const char *reason, *unpullable;
    Usec since, until;
} Trouble;

static void find_trouble_in(Trouble *trouble, const Replica *replica, const Observation *seen) {
    CONTAINER_FOREACH(container, replica->pod) {
        const char *reason = container_wait_reason(replica->pod, container);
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
        if (streq(reason, "ErrImagePull") || streq(reason, "ImagePullBackOff"))
            trouble->unpullable = container->image;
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
    Atom registry = trouble->unpullable ? registry_of(trouble->unpullable) : NULL;
    bool changed = registry != memory->failing_registry || !memory->failing_since;
    atom_unref(memory->failing_registry);
    memory->failing_registry = registry;

    if (!memory->failing_since) {
        memory->failing_since = trouble->since;
        atom_set(&memory->failing_reason, trouble->reason);
        CLEANUP_FREE char *message = xasprintf("%zu of %zu pod%s in %s", trouble->failing, trouble->pods,
                                               plural((int64_t)trouble->pods), trouble->reason);
        record_history(seen, memory, ACTION_FAILING, message);
    }
    return changed;
}

static bool forget_failing(WorkloadMemory *memory) {
    bool was_failing = memory->failing_since;
    memory->failing_since = 0;
    atom_set(&memory->failing_reason, NULL);
    atom_set(&memory->failing_registry, NULL);
    return was_failing;
}

static bool made_from_template(const WorkloadMemory *memory, const Object *object) {
    return usec_of(object->created) + SECOND > memory->template_since;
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
    if (seen->workload->object.kind == KIND_CRON_JOB) {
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
        record_history(seen, memory, ACTION_RECOVERED, message);
    }
    bool changed = forget_failing(memory) || memory->healthy_template != memory->template ||
                   memory->healthy_replicas != workload->replicas;
    memory->healthy_template = memory->ran_template = memory->template;
    memory->healthy_replicas = workload->replicas;
    atom_set(&memory->healthy_images, workload->images);
    return changed;
}

static bool note_health(WorkloadMemory *memory, const Observation *seen, Usec *ret_next) {
    if (memory->hold)
        return false;
    if (seen->workload->stopped)
        return forget_failing(memory);

    Trouble trouble = find_trouble(seen);
    if (trouble.failing) {
        *ret_next = trouble.until;
        return note_failing(memory, seen, &trouble);
    }

    Usec at = healthy_at(memory, seen);
    if (at <= seen->now)
        return note_healthy(memory, seen);
    *ret_next = at;
    return note_ran(memory, seen);
}

bool workload_memory_advance(WorkloadMemory *memory, const Observation *seen, Usec *ret_next) {
    *ret_next = NEVER;
    bool changed = note_template(memory, seen);
    changed |= note_hold(memory, seen);
    changed |= note_health(memory, seen, ret_next);
    return changed;
}

void workload_memory_free(WorkloadMemory *memory) {
    atom_unref(memory->namespace);
    atom_unref(memory->images);
    atom_unref(memory->healthy_images);
    atom_unref(memory->failing_reason);
    atom_unref(memory->failing_registry);
    atom_unref(memory->comeback_manager);
    record_free(memory->hold);
    free(memory);
}
