/* Workloads, and the Jobs and autoscalers that go with them. */
#include "base/set.h"
#include "view/reduce.h"

static void read_managers(Workload *workload, const Wire__Meta *meta) {
    const char *field = kind_info(workload->object.kind)->stop_key;
    const Wire__Manager *latest = NULL;

    ARRAY_FOREACH(entry, meta->managed_fields, meta->n_managed_fields) {
        const Wire__Manager *manager = *entry;
        if (!manages_field(manager, field))
            continue;
        if (!latest || seconds_of(manager->time) >= seconds_of(latest->time))
            latest = manager;
        workload->stopped_by_reapd |= streq(manager->manager, "reapd");
        workload->applied_by_other |= !streq(manager->manager, "reapd");
        workload->keda |= streq(manager->manager, "keda") || streq(manager->manager, "keda-operator");
    }
    if (latest)
        workload->replicas_manager = atom_get(latest->manager);
}

/* Times have whole seconds, so of two in the same second neither is the last. */
static Atom template_manager_of(Kind kind, const Wire__Meta *meta) {
    const char *name = NULL;
    int64_t latest = -1;
    ARRAY_FOREACH(entry, meta->managed_fields, meta->n_managed_fields) {
        int64_t time = seconds_of((*entry)->time);
        if (time < latest || !manages_field(*entry, kind_info(kind)->template_key))
            continue;
        name = time > latest ? (*entry)->manager : NULL;
        latest = time;
    }
    return atom_get(name);
}

static int32_t count_in(const Wire__Meta *meta, const char *key) {
    int64_t count = -1;
    bool valid = parse_integer(text_in(annotation_of(meta, key)), &count) >= 0 && count <= INT32_MAX;
    return valid ? (int32_t)MAX(count, -1) : -1;
}

static Seconds time_in(const Wire__Meta *meta, const char *key) {
    Usec time = 0;
    return time_parse(text_in(annotation_of(meta, key)), &time) < 0 ? 0 : seconds_in(time);
}

static Marks *marks_new(const Wire__Meta *meta) {
    if (!annotation_of(meta, MARK_REASON_KEY))
        return NULL;

    Marks *marks = NEW(Marks);
    marks->reason = atom_of(annotation_of(meta, MARK_REASON_KEY));
    marks->at = atom_of(annotation_of(meta, MARK_AT_KEY));
    marks->by = atom_of(annotation_of(meta, MARK_BY_KEY));
    marks->intent = atom_of(annotation_of(meta, INTENT_KEY));
    marks->previous_replicas = count_in(meta, MARK_REPLICAS_KEY);
    marks->advice = atom_of(annotation_of(meta, MARK_ADVICE_KEY));

    /* A ReplicaSet gets its Deployment's annotations and never loses one. So kubectl rollout undo can put back the
     * retries of an earlier hold, or the failure of an earlier retry. */
    Seconds started = time_in(meta, MARK_RETRY_STARTED_KEY), failed = time_in(meta, MARK_RETRY_FAILED_KEY);
    if (started < time_in(meta, MARK_AT_KEY))
        return marks;
    marks->retries = MIN(MAX(count_in(meta, MARK_RETRIES_KEY), 0), INT32_MAX / 4);
    marks->retry_started = started;
    marks->retry_failed = failed < started ? 0 : failed;
    return marks;
}

static void add_images(Buffer *text, Wire__Container *const *containers, size_t count) {
    ARRAY_FOREACH(container, containers, count)
        buffer_printf(text, "%s%s=%s", text->size > 0 ? " " : "", or_else((*container)->name, ""),
                      or_else((*container)->image, ""));
}

static void read_pod_template(Workload *workload, const Wire__PodTemplate *template) {
    const Wire__PodSpec *spec = template ? template->spec : NULL;
    if (!spec)
        return;

    CLEANUP_BUFFER Buffer images = { 0 };
    add_images(&images, spec->containers, spec->n_containers);
    add_images(&images, spec->init_containers, spec->n_init_containers);
    workload->images = atom_get(images.data);
    workload->critical =
        startswith(spec->priority_class_name, "system-") && endswith(spec->priority_class_name, "-critical");
}

void read_workload(Workload *workload, const Source *source, const void *message) {
    const Wire__Meta *meta = metadata_of(message);
    const ProtobufCBinaryData *bytes = template_of(message);
    const void *template = decode_template(source, bytes);
    workload->object.damaged = !template;
    if (template && kind_is(source->kind, RUNS_JOBS)) {
        const Wire__JobSpec *job = ((const Wire__JobTemplate *)template)->spec;
        template = job ? job->template_ : NULL;
    }

    workload->generation = meta->generation;
    workload->template = bytes->len > 0 ? hash_bytes(bytes->data, bytes->len) : 0;
    workload->template_manager = template_manager_of(source->kind, meta);
    workload->parts = template_parts_of(source, bytes);
    workload->marks = marks_new(meta);
    workload->released_at = time_in(meta, RELEASED_AT_KEY);
    workload->foreign = foreign_marks_of(source->kind, meta, NULL);
    workload->replicas = 1;
    workload->rolled_out = true;
    workload->keda = label_of(meta, KEDA_KEY) || annotation_of(meta, KEDA_KEY);
    read_pod_template(workload, template);
    read_managers(workload, meta);
}

void workload_done(const Workload *workload) {
    const Marks *marks = workload->marks;
    ATOMS_UNREF(workload->images, workload->selector, workload->template_manager, workload->replicas_manager,
                workload->parts.names, workload->parts.hashes, workload->revision, workload->foreign.owner,
                workload->foreign.protection);
    if (marks)
        ATOMS_UNREF(marks->reason, marks->at, marks->by, marks->intent, marks->advice);
    if (workload->timetable)
        ATOMS_UNREF(workload->timetable->schedule, workload->timetable->zone);
    free(workload->marks);
    free(workload->timetable);
}

void read_scale(Workload *workload, int32_t replicas, const Wire__LabelSelector *selector) {
    workload->replicas = replicas;
    workload->stopped = replicas <= 0;
    if (!selector)
        return;
    CLEANUP_BUFFER Buffer text = { 0 };
    add_labels(&text, selector->match_labels, selector->n_match_labels);
    workload->object.damaged |= !add_requirements(&text, selector->match_expressions, selector->n_match_expressions);
    workload->selector = atom_get(text.data);
}

void read_rollout(Workload *workload, int64_t observed_generation, int32_t pods, int32_t updated_pods) {
    workload->rolled_out =
        observed_generation == 0 || (observed_generation >= workload->generation && updated_pods >= pods);
}

static void read_deployment(Workload *workload, const Wire__Deployment *message) {
    const Wire__DeploymentStatus *status = message->status;
    read_scale(workload, message->spec->has_replicas ? message->spec->replicas : 1, message->spec->selector);
    read_rollout(workload, status->observed_generation, status->replicas, status->updated_replicas);
    if (status->observed_generation >= workload->generation && count_in(message->metadata, REVISION_KEY) > 0)
        workload->revision = atom_of(annotation_of(message->metadata, REVISION_KEY));
}
REDUCER(deployment_reducer, Workload, wire__deployment__descriptor, read_deployment);

static void read_stateful_set(Workload *workload, const Wire__StatefulSet *message) {
    const Wire__StatefulSetSpec *spec = message->spec;
    const Wire__StatefulSetStatus *status = message->status;
    const Wire__Retention *retention = spec->persistent_volume_claim_retention_policy;

    read_scale(workload, spec->has_replicas ? spec->replicas : 1, spec->selector);
    read_rollout(workload, status->observed_generation, status->replicas, status->updated_replicas);
    if (status->observed_generation >= workload->generation)
        workload->revision = atom_get(status->update_revision);
    const Wire__UpdateStrategy *strategy = spec->update_strategy;
    if (strategy && streq(strategy->type, "OnDelete"))
        workload->partition = INT32_MAX;
    else if (strategy && strategy->rolling_update)
        workload->partition = strategy->rolling_update->partition;
    workload->ordered_ready = !streq(spec->pod_management_policy, "Parallel");
    workload->deletes_volumes =
        retention && streq(retention->when_scaled, "Delete") && spec->n_volume_claim_templates > 0;
}
REDUCER(stateful_set_reducer, Workload, wire__stateful_set__descriptor, read_stateful_set);

static void read_cron_job(Workload *workload, const Wire__CronJob *message) {
    const Wire__CronJobSpec *spec = message->spec;
    int64_t deadline = spec->has_starting_deadline_seconds ? spec->starting_deadline_seconds : INT32_MAX;
    workload->stopped = spec->suspend;
    workload->timetable = NEW(Timetable);
    *workload->timetable = (Timetable){
        .schedule = atom_get(spec->schedule),
        .zone = atom_get(spec->time_zone),
        .deadline = deadline >= 0 && deadline < INT32_MAX ? deadline * SECOND : NEVER,
        .last_scheduled = seconds_of(message->status->last_schedule_time),
        .last_succeeded = seconds_of(message->status->last_successful_time),
        .forbids_overlap = streq(spec->concurrency_policy, "Forbid"),
    };
}
REDUCER(cron_job_reducer, Workload, wire__cron_job__descriptor, read_cron_job);

static void read_job(Job *job, const Wire__Job *message) {
    ARRAY_FOREACH(condition, message->status->conditions, message->status->n_conditions) {
        if (!word_in(or_else((*condition)->type, ""), "Complete Failed") || !streq((*condition)->status, "True"))
            continue;
        job->succeeded = streq((*condition)->type, "Complete");
        job->failed = !job->succeeded;
        job->finished = MAX(seconds_of((*condition)->last_transition_time), job->object.created);
    }
}
REDUCER(job_reducer, Job, wire__job__descriptor, read_job);

static void read_autoscaler(Autoscaler *autoscaler, const Wire__Autoscaler *message) {
    const Wire__Meta *meta = message->metadata;
    const Wire__ScaleTarget *target = message->spec->scale_target_ref;
    if (target && target->kind) {
        autoscaler->target_kind = kind_parse(target->kind);
        autoscaler->target_name = atom_get(target->name);
    }
    autoscaler->keda =
        has_owner_of_kind(meta, "ScaledObject") || label_of(meta, KEDA_KEY) || startswith(meta->name, "keda-hpa-");
}
REDUCER(autoscaler_reducer, Autoscaler, wire__autoscaler__descriptor, read_autoscaler,
        FIELDS(FIELD(Autoscaler, target_name)));
