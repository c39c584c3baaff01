/* The making and freeing of facts, by the Reducer of their kind. */
#include "view/reduce.h"

static const Reducer metadata_reducer = { &wire__head__descriptor, sizeof(Object) };
static const Reducer namespace_reducer = { &wire__head__descriptor, sizeof(Namespace), .labelled = true };

#define KIND(constant, reducer, ...) extern const Reducer reducer;
#include "model/kinds.def"

static const Reducer *const reducers[KIND_COUNT] = {
    [KIND_NONE] = &metadata_reducer,
#define KIND(constant, reducer, ...) [constant] = &(reducer),
#include "model/kinds.def"
};

const ProtobufCMessageDescriptor *message_type_of(Kind kind) {
    return reducers[kind]->message;
}

/* The zeroed struct of KIND with its Object filled in, in one allocation with its name and version. */
static Object *object_new(Kind kind, const Wire__Meta *meta, bool labelled) {
    size_t size = reducers[kind]->size, name_size = strlen(meta->name) + 1;
    const char *version = or_else(labelled ? meta->resource_version : NULL, "");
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
    if (labelled)
        object->labels = labels_of(meta->labels, meta->n_labels);
    read_opt_outs(object, meta);
    return object;
}

/* NULL if the body makes no sense. */
static Object *reduce_body(const Source *source, void *message) {
    const Reducer *reducer = reducers[source->kind];
    bool workload = kind_is_workload(source->kind);
    add_empty_parts(source->arena, message);
    Object *object =
        object_new(source->kind, metadata_of(message),
                   workload || reducer->labelled || (reducer->labelled_if && reducer->labelled_if(message)));
    if (workload)
        read_workload((Workload *)object, source, message);
    if (reducer->read)
        reducer->read(object, message);
    if (object->damaged)
        facts_free(MOVE(object));
    return object;
}

Object *reduce(const Source *source, const Wire__OwnerReference **ret_owner) {
    void *message = decode(source->arena, message_type_of(source->kind), source->raw);
    const Wire__Meta *meta = metadata_of(message ? message : decode_head(source->arena, source->raw));
    if (!meta || isempty(meta->name) || isempty(meta->uid))
        return NULL;
    if (kind_info(source->kind)->namespaced && isempty(meta->namespace_))
        return NULL;

    Object *object = message ? reduce_body(source, message) : NULL;
    if (!object) {
        object = object_new(source->kind, meta, true);
        object->damaged = true;
    }
    *ret_owner = NULL;
    ARRAY_FOREACH(reference, meta->owner_references, meta->n_owner_references)
        if ((*reference)->controller && !*ret_owner)
            *ret_owner = *reference;
    return object;
}

bool facts_equal(const Object *a, const Object *b) {
    return a && b && a->labels == b->labels && a->deleted == b->deleted && same_opt_out(a, b) &&
           a->damaged == b->damaged && memcmp(a + 1, b + 1, reducers[a->kind]->size - sizeof *a) == 0;
}

void facts_free(Object *object) {
    const Reducer *reducer = reducers[object->kind];
    if (kind_is_workload(object->kind))
        workload_done((Workload *)object);
    if (reducer->done)
        reducer->done(object);
    fields_free(reducer->owned, object);
    ATOMS_UNREF(object->namespace, object->labels);
    free(object);
}
