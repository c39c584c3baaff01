/* What every kind shares: metadata, and the making and freeing of facts. */
#include "view/reduce.h"

#include <strings.h>

#define TEXT_LIMIT 1024

/* No rule reads the labels of the other kinds, except those of a pod that has detail. */
#define LABELLED_KINDS (WORKLOAD_KINDS | BIT(KIND_NODE) | BIT(KIND_NAMESPACE))

Seconds seconds_of(const Wire__Time *time) {
    return time && time->seconds > 0 ? (Seconds)MIN(time->seconds, (int64_t)UINT32_MAX) : 0;
}

/* A NUL ends each key and value, so one inside the text would let it pass for further labels. */
static void add_label_text(Buffer *buffer, const ProtobufCBinaryData *text) {
    if (text->len > 0 && memchr(text->data, '\0', text->len)) {
        CLEANUP_FREE char *clean = text_utf8(text->data, text->len, 3 * text->len);
        buffer_add(buffer, clean, strlen(clean));
    } else if (text->len > 0)
        buffer_add(buffer, text->data, text->len);
    buffer_add(buffer, "", 1);
}

Labels labels_of(Wire__Pair *const *pairs, size_t count) {
    CLEANUP_BUFFER Buffer text = { 0 };
    ARRAY_FOREACH(pair, pairs, count) {
        if ((*pair)->key.len == 0)
            continue;
        add_label_text(&text, &(*pair)->key);
        add_label_text(&text, &(*pair)->value);
    }
    return text.size > 0 ? atom_get_bytes(text.data, text.size) : NULL;
}

char **strv_of(char *const *texts, size_t count) {
    char **list = NULL;
    ARRAY_FOREACH(text, texts, count)
        strv_add(&list, *text);
    return list;
}

const ProtobufCBinaryData *pairs_get(Wire__Pair *const *pairs, size_t count, const char *key) {
    size_t length = strlen(key);
    ARRAY_FOREACH(pair, pairs, count)
        if ((*pair)->key.len == length && memcmp((*pair)->key.data, key, length) == 0)
            return &(*pair)->value;
    return NULL;
}

Atom atom_of(const ProtobufCBinaryData *bytes) {
    if (!bytes || bytes->len == 0)
        return NULL;
    CLEANUP_FREE char *text = text_utf8(bytes->data, bytes->len, TEXT_LIMIT);
    return atom_get(text);
}

bool means_no(const ProtobufCBinaryData *value) {
    static const char *const words[] = { "false", "no", "off", "0" };
    ARRAY_FOREACH(word, words, ELEMENTSOF(words))
        if (value->len == strlen(*word) && strncasecmp((const char *)value->data, *word, value->len) == 0)
            return true;
    return false;
}

static bool opts_out(const ProtobufCBinaryData *value) {
    return value && !means_no(value);
}

bool has_owner_of_kind(const Wire__Meta *meta, const char *kind) {
    ARRAY_FOREACH(reference, meta->owner_references, meta->n_owner_references)
        if (streq((*reference)->kind, kind))
            return true;
    return false;
}

static bool add_requirement(Buffer *text, const Wire__Requirement *requirement) {
    static const struct Spelling {
        const char *name, *before_key, *after_key, *after_values;
    } spellings[] = {
        { "In", "", " in (", ")" }, { "NotIn", "", " notin (", ")" },
        { "Exists", "", "", "" },   { "DoesNotExist", "!", "", "" },
        { "Gt", "", ">", "" },      { "Lt", "", "<", "" },
    };

    ARRAY_FOREACH(spelling, spellings, ELEMENTSOF(spellings)) {
        if (!streq(requirement->operator_, spelling->name) || isempty(requirement->key))
            continue;
        buffer_printf(text, "%s%s%s%s", text->size > 0 ? "," : "", spelling->before_key, requirement->key,
                      spelling->after_key);
        for (size_t i = 0; i < requirement->n_values; i++)
            buffer_printf(text, "%s%s", i > 0 ? "," : "", requirement->values[i]);
        buffer_printf(text, "%s", spelling->after_values);
        return true;
    }
    return false;
}

bool add_requirements(Buffer *text, Wire__Requirement *const *requirements, size_t count) {
    ARRAY_FOREACH(requirement, requirements, count)
        if (!add_requirement(text, *requirement))
            return false;
    return true;
}

static size_t size_of(Kind kind) {
    static const size_t sizes[KIND_COUNT] = {
        [KIND_NODE] = sizeof(Node),
        [KIND_POD] = sizeof(Pod),
        [KIND_DEPLOYMENT] = sizeof(Workload),
        [KIND_STATEFUL_SET] = sizeof(Workload),
        [KIND_CRON_JOB] = sizeof(Workload),
        [KIND_JOB] = sizeof(Job),
        [KIND_AUTOSCALER] = sizeof(Autoscaler),
        [KIND_VOLUME] = sizeof(Volume),
        [KIND_ATTACHMENT] = sizeof(Attachment),
        [KIND_LEASE] = sizeof(Lease),
        [KIND_SERVICE] = sizeof(Service),
        [KIND_CLAIM] = sizeof(Claim),
        [KIND_EVENT] = sizeof(Event),
    };
    return BIT(kind) & CALLER_KINDS ? sizeof(ApiCaller) : MAX(sizes[kind], sizeof(Object));
}

void *object_new(Kind kind, const Wire__Meta *meta, bool versioned) {
    size_t size = size_of(kind), name_size = strlen(meta->name) + 1;
    const char *version = or_else(versioned ? meta->resource_version : NULL, "");
    size_t version_size = strlen(version) + 1;
    Object *object = xcalloc(1, size + name_size + version_size);
    char *texts = (char *)object + size;

    object->kind = (uint8_t)kind;
    object->uid = uid_parse(meta->uid);
    object->name = memcpy(texts, meta->name, name_size);
    memcpy(texts + name_size, version, version_size);
    if (kind_info(kind)->namespaced)
        object->namespace = atom_get(meta->namespace_);
    object->created = seconds_of(meta->creation_timestamp);
    object->deleted = seconds_of(meta->deletion_timestamp);
    if ((BIT(kind) & LABELLED_KINDS) || (kind == KIND_POD && versioned))
        object->labels = labels_of(meta->labels, meta->n_labels);
    object->ignored = opts_out(label_of(meta, IGNORE_KEY)) || opts_out(annotation_of(meta, IGNORE_KEY));
    return object;
}

static Object *reduce_body(const Source *source, const void *message, const Wire__Meta *meta) {
    switch (source->kind) {
    case KIND_NODE:
        return reduce_node(message);
    case KIND_POD:
        return reduce_pod(message);
    case KIND_DEPLOYMENT:
        return reduce_deployment(source, message);
    case KIND_STATEFUL_SET:
        return reduce_stateful_set(source, message);
    case KIND_CRON_JOB:
        return reduce_cron_job(source, message);
    case KIND_JOB:
        return reduce_job(message);
    case KIND_AUTOSCALER:
        return reduce_autoscaler(message);
    case KIND_VOLUME:
        return reduce_volume(message);
    case KIND_ATTACHMENT:
        return reduce_attachment(message);
    case KIND_LEASE:
        return reduce_lease(message);
    case KIND_SERVICE:
        return reduce_service(message);
    case KIND_CLAIM:
        return reduce_claim(meta);
    case KIND_EVENT:
        return reduce_event(message);
    case KIND_VALIDATING_WEBHOOKS:
    case KIND_MUTATING_WEBHOOKS:
        return reduce_webhooks(source->kind, message);
    case KIND_API_SERVICE:
        return reduce_api_service(message);
    case KIND_RESOURCE_DEFINITION:
        return reduce_resource_definition(message);
    default:
        return object_new(source->kind, meta, false);
    }
}

static const Wire__OwnerReference *controller_of(const Wire__Meta *meta) {
    ARRAY_FOREACH(reference, meta->owner_references, meta->n_owner_references)
        if ((*reference)->controller)
            return *reference;
    return NULL;
}

Object *reduce(const Source *source, const Wire__OwnerReference **ret_owner) {
    const void *message = decode(source->arena, message_type_of(source->kind), source->raw);
    const Wire__Meta *meta = metadata_of(message ? message : decode_head(source->arena, source->raw));
    if (!meta || isempty(meta->name) || isempty(meta->uid))
        return NULL;
    if (kind_info(source->kind)->namespaced && isempty(meta->namespace_))
        return NULL;

    Object *object = message ? reduce_body(source, message, meta) : NULL;
    if (!object) {
        object = object_new(source->kind, meta, true);
        object->damaged = true;
    }
    *ret_owner = controller_of(meta);
    return object;
}

static void run_done(const Run *run) {
    atom_unref(run->reason);
    atom_unref(run->message);
}

static void pod_done(const Pod *pod) {
    atom_unref(pod->node);
    if (pod->extras) {
        strv_free(pod->extras->claims);
        atom_unref(pod->extras->host_data);
        foreign_marks_done(&pod->extras->foreign);
        placement_done(&pod->extras->placement);
        free(pod->extras);
    }
    if (!pod->detail)
        return;
    ARRAY_FOREACH(container, pod->detail->containers, pod->detail->n_containers) {
        atom_unref(container->name);
        atom_unref(container->image);
        run_done(&container->now);
        run_done(&container->last);
    }
    strv_free(pod->detail->finalizers);
    free(pod->detail);
}

static void workload_done(const Workload *workload) {
    atom_unref(workload->images);
    atom_unref(workload->selector);
    atom_unref(workload->template_manager);
    atom_unref(workload->replicas_manager);
    foreign_marks_done(&workload->foreign);
    if (!workload->marks)
        return;
    atom_unref(workload->marks->reason);
    atom_unref(workload->marks->at);
    atom_unref(workload->marks->by);
    atom_unref(workload->marks->intent);
    free(workload->marks);
}

static void node_done(const Node *node) {
    atom_unref(node->annotations);
    atom_unref(node->provider_id);
    atom_unref(node->system_uuid);
    atom_unref(node->machine_id);
    atom_unref(node->ready_reason);
    atom_unref(node->ready_message);
    strv_free(node->addresses);
    foreign_marks_done(&node->foreign);
    ARRAY_FOREACH(taint, node->taints, node->n_taints) {
        atom_unref(taint->key);
        atom_unref(taint->value);
        atom_unref(taint->effect);
    }
    free(node->taints);
    strv_free(node->finalizers);
    strv_free(node->pod_cidrs);
}

static void volume_done(const Volume *volume) {
    placement_done(&volume->placement);
    atom_unref(volume->host_claim);
}

void facts_free(Object *object) {
    if (object->kind == KIND_POD)
        pod_done((Pod *)object);
    else if (kind_is_workload(object->kind))
        workload_done((Workload *)object);
    else if (object->kind == KIND_NODE)
        node_done((Node *)object);
    else if (object->kind == KIND_VOLUME)
        volume_done((Volume *)object);
    else if (object->kind == KIND_AUTOSCALER)
        atom_unref(((Autoscaler *)object)->target_name);
    else if (object->kind == KIND_ATTACHMENT)
        atom_unref(((Attachment *)object)->node);
    else if (object->kind == KIND_SERVICE)
        atom_unref(((Service *)object)->selector);
    else if (as_api_caller(object))
        strv_free(((ApiCaller *)object)->services);
    atom_unref(object->namespace);
    atom_unref(object->labels);
    free(object);
}
