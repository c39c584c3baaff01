/* reduce.h: a decoded message to the facts that reapd keeps of it. */
#pragma once

#include "base/text.h"
#include "model/fields.h"
#include "view/decode.h"
#include "view/facts.h"

/* How the objects of one kind become facts. Its row in model/kinds.def names it. */
typedef struct Reducer {
    const ProtobufCMessageDescriptor *message;
    size_t size;                                       /* of its facts, which start with an Object */
    void (*read)(Object *object, const void *message); /* sets `damaged` if the body makes no sense */
    const Field *owned;                                /* the members to free */
    void (*done)(Object *object);                      /* frees what those leave out */
    bool labelled; /* its labels and resourceVersion are kept, as a workload's always are */
    bool (*labelled_if)(const void *message);
} Reducer;

/* READ takes the facts and the message by their own types. The message has a spec and a status, be they empty. */
#define REDUCER(name, Facts, descriptor, read, ...)                                                                    \
    static void name##_read(Object *object, const void *message) {                                                     \
        read((Facts *)object, message);                                                                                \
    }                                                                                                                  \
    const Reducer name = { &(descriptor), sizeof(Facts), name##_read, __VA_ARGS__ }

#define ATOMS_UNREF(...)                                                                                               \
    do {                                                                                                               \
        const Atom atoms_[] = { __VA_ARGS__ };                                                                         \
        for (size_t index_ = 0; index_ < ELEMENTSOF(atoms_); index_++)                                                 \
            atom_unref(atoms_[index_]);                                                                                \
    } while (0)

typedef struct Source {
    Kind kind;
    const RawObject *raw;
    Arena *arena;
} Source;

/* NULL if the object has no readable identity. Otherwise *ret_owner is its controller, or NULL, in the arena. */
Object *reduce(const Source *source, const Wire__OwnerReference **ret_owner);
void facts_free(Object *object); /* all but its owner, which is the view's */
const ProtobufCMessageDescriptor *message_type_of(Kind kind);

/* What all kinds of workload share. It comes before the kind's own reader. */
void read_workload(Workload *workload, const Source *source, const void *message);
void workload_done(const Workload *workload);
/* For a kind that is SCALED. */
void read_scale(Workload *workload, int32_t replicas, const Wire__LabelSelector *selector);
void read_rollout(Workload *workload, int64_t observed_generation, int32_t pods, int32_t updated_pods);

/* These fill in parts of a pod. The second needs to know whether it is a DaemonSet's or a mirror, and its roles. */
void read_programs(Pod *pod, PodExtras *extras, const Wire__Meta *meta, const Wire__PodSpec *spec);
void read_volumes(Pod *pod, PodExtras *extras, const Wire__PodSpec *spec);

/* LABELS must hold besides one of the terms of REQUIRED, which may be NULL. False if a term makes no sense. */
bool read_placement(Placement *placement, Wire__Pair *const *labels, size_t n_labels,
                    const Wire__NodeSelector *required);
void placement_done(const Placement *placement);

/* NODE is the spec of a node, for its taints, or NULL. */
ForeignMarks foreign_marks_of(Kind kind, const Wire__Meta *meta, const Wire__NodeSpec *node);
bool is_foreign_mark(Kind kind, const Wire__Pair *pair);

PullFailure pull_failure_of(const ProtobufCBinaryData *message);
const char *pull_failure_words(PullFailure failure); /* the shortest message that means it */

/* The one field of bytes in a workload's spec; NULL without a spec. */
const ProtobufCBinaryData *template_of(const void *message);
/* A Wire__JobTemplate if the kind RUNS_JOBS, else a Wire__PodTemplate; NULL if it is malformed. */
void *decode_template(const Source *source, const ProtobufCBinaryData *bytes);
TemplateParts template_parts_of(const Source *source, const ProtobufCBinaryData *bytes);

bool manages_field(const Wire__Manager *manager, const char *field); /* of spec */
Seconds seconds_of(const Wire__Time *time);
Labels labels_of(Wire__Pair *const *pairs, size_t count);
char **strv_of(char *const *texts, size_t count);
const ProtobufCBinaryData *pairs_get(Wire__Pair *const *pairs, size_t count, const char *key);
Atom atom_of(const ProtobufCBinaryData *bytes); /* takes NULL; valid UTF-8, cut at 1 KiB */
bool has_owner_of_kind(const Wire__Meta *meta, const char *kind);
/* These add to a selector's text. False for an unknown operator. */
void add_labels(Buffer *text, Wire__Pair *const *pairs, size_t count);
bool add_requirements(Buffer *text, Wire__Requirement *const *requirements, size_t count);

void read_opt_outs(Object *object, const Wire__Meta *meta);

static inline const ProtobufCBinaryData *label_of(const Wire__Meta *meta, const char *key) {
    return pairs_get(meta->labels, meta->n_labels, key);
}

static inline const ProtobufCBinaryData *annotation_of(const Wire__Meta *meta, const char *key) {
    return pairs_get(meta->annotations, meta->n_annotations, key);
}

/* Up to its first NUL. */
static inline const char *text_in(const ProtobufCBinaryData *bytes) {
    return bytes && bytes->len > 0 ? (const char *)bytes->data : "";
}
