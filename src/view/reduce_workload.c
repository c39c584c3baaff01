/* Workloads, and the Jobs and autoscalers that go with them. */
#include "base/set.h"
#include "view/reduce.h"

/* Skips the JSON string that starts at TEXT. */
static const char *after_string(const char *text, const char *end) {
    for (text++; text < end && *text != '"'; text++)
        if (*text == '\\' && text + 1 < end)
            text++;
    return text < end ? text + 1 : end;
}

static bool names_field(const char *string, const char *end, const char *field) {
    size_t length = strlen(field);
    return (size_t)(end - string) == length + strlen("\"f:\"") && memcmp(string, "\"f:", 3) == 0 &&
           memcmp(string + 3, field, length) == 0;
}

/* The claims are kilobytes of JSON in which every string is a key, so counting braces finds one without a parse. */
bool manages_field(const Wire__Manager *manager, const char *field) {
    if (!manager->fields_v1 || manager->fields_v1->inline_json.len == 0 || streq(manager->subresource, "status"))
        return false;

    const char *text = (const char *)manager->fields_v1->inline_json.data;
    const char *end = text + manager->fields_v1->inline_json.len;
    bool in_spec = false;
    for (int depth = 0; text < end;) {
        if (*text != '"') {
            depth += (*text == '{') - (*text == '}');
            text++;
            continue;
        }
        const char *string = text;
        text = after_string(string, end);
        if (depth == 1)
            in_spec = names_field(string, text, "spec");
        else if (depth == 2 && in_spec && names_field(string, text, field))
            return true;
    }
    return false;
}

const char *stop_key_of(Kind kind) {
    return kind == KIND_CRON_JOB ? "suspend" : "replicas";
}

static void read_managers(Workload *workload, const Wire__Meta *meta) {
    const char *field = stop_key_of(workload->object.kind);
    const Wire__Manager *latest = NULL;

    ARRAY_FOREACH(entry, meta->managed_fields, meta->n_managed_fields) {
        const Wire__Manager *manager = *entry;
        if (!manages_field(manager, field))
            continue;
        if (!latest || seconds_of(manager->time) >= seconds_of(latest->time))
            latest = manager;
        workload->stopped_by_reapd |= streq(manager->manager, "reapd");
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
        if (time < latest || !manages_field(*entry, template_key_of(kind)))
            continue;
        name = time > latest ? (*entry)->manager : NULL;
        latest = time;
    }
    return atom_get(name);
}

static Marks *marks_new(const Wire__Meta *meta) {
    if (!annotation_of(meta, MARK_REASON_KEY))
        return NULL;

    Marks *marks = NEW(Marks);
    marks->reason = atom_of(annotation_of(meta, MARK_REASON_KEY));
    marks->at = atom_of(annotation_of(meta, MARK_AT_KEY));
    marks->by = atom_of(annotation_of(meta, MARK_BY_KEY));
    marks->intent = atom_of(annotation_of(meta, INTENT_KEY));

    Atom text = atom_of(annotation_of(meta, MARK_REPLICAS_KEY));
    int64_t count = -1;
    bool valid = text && parse_integer(text, &count) >= 0 && count >= 0 && count <= INT32_MAX;
    marks->previous_replicas = valid ? (int32_t)count : -1;
    atom_unref(text);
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

const char *template_key_of(Kind kind) {
    return kind == KIND_CRON_JOB ? "jobTemplate" : "template";
}

void *decode_template(const Source *source, const ProtobufCBinaryData *bytes) {
    RawObject raw = { .bytes = bytes->data, .size = bytes->len };
    if (source->raw->json && bytes->len > 0) {
        raw.json = json_get_object(json_get_object(source->raw->json, "spec"), template_key_of(source->kind));
        if (!raw.json)
            return NULL;
    }
    return decode(source->arena,
                  source->kind == KIND_CRON_JOB ? &wire__job_template__descriptor : &wire__pod_template__descriptor,
                  &raw);
}

static bool write_selector(Buffer *text, const Wire__LabelSelector *selector) {
    ARRAY_FOREACH(pair, selector->match_labels, selector->n_match_labels) {
        Atom key = atom_of(&(*pair)->key), value = atom_of(&(*pair)->value);
        buffer_printf(text, "%s%s=%s", text->size > 0 ? "," : "", or_else(key, ""), or_else(value, ""));
        atom_unref(key);
        atom_unref(value);
    }
    return add_requirements(text, selector->match_expressions, selector->n_match_expressions);
}

static Workload *workload_new(const Source *source, const Wire__Meta *meta, const ProtobufCBinaryData *template_bytes,
                              const Wire__LabelSelector *selector) {
    CLEANUP_BUFFER Buffer selector_text = { 0 };
    const void *template = decode_template(source, template_bytes);
    if (!template || (selector && !write_selector(&selector_text, selector)))
        return NULL;
    if (source->kind == KIND_CRON_JOB) {
        const Wire__JobSpec *job = ((const Wire__JobTemplate *)template)->spec;
        template = job ? job->template_ : NULL;
    }

    Workload *workload = object_new(source->kind, meta, true);
    workload->generation = meta->generation;
    workload->template = template_bytes->len > 0 ? hash_bytes(template_bytes->data, template_bytes->len) : 0;
    workload->selector = atom_get(selector_text.data);
    workload->marks = marks_new(meta);
    workload->foreign = foreign_marks_of(source->kind, meta, NULL);
    workload->replicas = 1;
    workload->rolled_out = true;
    workload->keda = label_of(meta, KEDA_KEY) || annotation_of(meta, KEDA_KEY);
    read_pod_template(workload, template);
    read_managers(workload, meta);
    workload->template_manager = template_manager_of(source->kind, meta);
    return workload;
}

static void set_replicas(Workload *workload, int32_t replicas) {
    workload->replicas = replicas;
    workload->stopped = replicas <= 0;
}

static void set_rollout(Workload *workload, int64_t observed_generation, int32_t pods, int32_t updated_pods) {
    workload->rolled_out =
        observed_generation == 0 || (observed_generation >= workload->generation && updated_pods >= pods);
}

Object *reduce_deployment(const Source *source, const Wire__Deployment *message) {
    static const Wire__DeploymentSpec no_spec;
    const Wire__DeploymentSpec *spec = message->spec ? message->spec : &no_spec;
    const Wire__DeploymentStatus *status = message->status;

    Workload *workload = workload_new(source, message->metadata, &spec->template_, spec->selector);
    if (!workload)
        return NULL;
    if (spec->has_replicas)
        set_replicas(workload, spec->replicas);
    if (status)
        set_rollout(workload, status->observed_generation, status->replicas, status->updated_replicas);
    return &workload->object;
}

Object *reduce_stateful_set(const Source *source, const Wire__StatefulSet *message) {
    static const Wire__StatefulSetSpec no_spec;
    const Wire__StatefulSetSpec *spec = message->spec ? message->spec : &no_spec;
    const Wire__StatefulSetStatus *status = message->status;
    const Wire__Retention *retention = spec->persistent_volume_claim_retention_policy;

    Workload *workload = workload_new(source, message->metadata, &spec->template_, spec->selector);
    if (!workload)
        return NULL;
    if (spec->has_replicas)
        set_replicas(workload, spec->replicas);
    if (status)
        set_rollout(workload, status->observed_generation, status->replicas, status->updated_replicas);
    workload->ordered_ready = !streq(spec->pod_management_policy, "Parallel");
    workload->deletes_volumes =
        retention && streq(retention->when_scaled, "Delete") && spec->n_volume_claim_templates > 0;
    return &workload->object;
}

Object *reduce_cron_job(const Source *source, const Wire__CronJob *message) {
    static const Wire__CronJobSpec no_spec;
    const Wire__CronJobSpec *spec = message->spec ? message->spec : &no_spec;

    Workload *workload = workload_new(source, message->metadata, &spec->job_template, NULL);
    if (!workload)
        return NULL;
    workload->stopped = spec->suspend;
    return &workload->object;
}

Object *reduce_job(const Wire__Job *message) {
    Job *job = object_new(KIND_JOB, message->metadata, false);
    if (message->status)
        ARRAY_FOREACH(condition, message->status->conditions, message->status->n_conditions)
            job->succeeded |= streq((*condition)->type, "Complete") && streq((*condition)->status, "True");
    return &job->object;
}

Object *reduce_autoscaler(const Wire__Autoscaler *message) {
    const Wire__Meta *meta = message->metadata;
    const Wire__ScaleTarget *target = message->spec ? message->spec->scale_target_ref : NULL;

    Autoscaler *autoscaler = object_new(KIND_AUTOSCALER, meta, false);
    if (target && target->kind) {
        autoscaler->target_kind = kind_parse(target->kind);
        autoscaler->target_name = atom_get(target->name);
    }
    autoscaler->keda =
        has_owner_of_kind(meta, "ScaledObject") || label_of(meta, KEDA_KEY) || startswith(meta->name, "keda-hpa-");
    return &autoscaler->object;
}
