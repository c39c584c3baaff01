/* reduce.h: a decoded message to the facts that reapd keeps of it. */
#pragma once

#include "base/text.h"
#include "view/decode.h"
#include "view/facts.h"

/* What a reducer may look at besides its message. */
typedef struct Source {
    Kind kind;
    const RawObject *raw;
    Arena *arena;
} Source;

/* NULL if the object has no readable identity. Otherwise *ret_owner is its controller, or NULL, in the arena. */
Object *reduce(const Source *source, const Wire__OwnerReference **ret_owner);
void facts_free(Object *object); /* all but its owner, which is the view's */

/* Each gives NULL if the body makes no sense. */
Object *reduce_pod(const Wire__Pod *message);
Object *reduce_deployment(const Source *source, const Wire__Deployment *message);
Object *reduce_stateful_set(const Source *source, const Wire__StatefulSet *message);
Object *reduce_cron_job(const Source *source, const Wire__CronJob *message);
Object *reduce_job(const Wire__Job *message);
Object *reduce_autoscaler(const Wire__Autoscaler *message);
Object *reduce_node(const Wire__Node *message);
Object *reduce_volume(const Wire__Volume *message);
Object *reduce_attachment(const Wire__Attachment *message);
Object *reduce_lease(const Wire__Lease *message);
Object *reduce_service(const Wire__Service *message);
Object *reduce_claim(const Wire__Meta *meta);
Object *reduce_event(const Wire__Event *message);
Object *reduce_webhooks(Kind kind, const Wire__Webhooks *message);
Object *reduce_api_service(const Wire__ApiService *message);
Object *reduce_resource_definition(const Wire__ResourceDefinition *message);

/* These fill in parts of a pod. The second needs to know whether it is a DaemonSet's or a mirror, and its roles. */
void read_programs(Pod *pod, PodExtras *extras, const Wire__Meta *meta, const Wire__PodSpec *spec);
void read_volumes(Pod *pod, PodExtras *extras, const Wire__PodSpec *spec);

/* LABELS must hold besides one of the terms of REQUIRED, which may be NULL. False if a term makes no sense. */
bool read_placement(Placement *placement, Wire__Pair *const *labels, size_t n_labels,
                    const Wire__NodeSelector *required);
void placement_done(const Placement *placement);

/* NODE is the spec of a node, for its taints, or NULL. */
ForeignMarks foreign_marks_of(Kind kind, const Wire__Meta *meta, const Wire__NodeSpec *node);
void foreign_marks_done(const ForeignMarks *marks);
bool is_foreign_mark(Kind kind, const Wire__Pair *pair);

PullFailure pull_failure_of(const ProtobufCBinaryData *message);
const char *pull_failure_words(PullFailure failure); /* the shortest message that means it */

/* The zeroed struct of KIND with its Object filled in, in one allocation with its name and version. */
void *object_new(Kind kind, const Wire__Meta *meta, bool versioned);

/* A Wire__JobTemplate for a CronJob, else a Wire__PodTemplate; NULL if it is malformed. */
void *decode_template(const Source *source, const ProtobufCBinaryData *bytes);
const char *template_key_of(Kind kind); /* in spec */

/* The field of spec that stops a workload, and whether a managedFields entry claims it. */
const char *stop_key_of(Kind kind);
bool manages_field(const Wire__Manager *manager, const char *field);

Seconds seconds_of(const Wire__Time *time);
Labels labels_of(Wire__Pair *const *pairs, size_t count);
char **strv_of(char *const *texts, size_t count);
const ProtobufCBinaryData *pairs_get(Wire__Pair *const *pairs, size_t count, const char *key);
Atom atom_of(const ProtobufCBinaryData *bytes);  /* takes NULL; valid UTF-8, cut at 1 KiB */
bool means_no(const ProtobufCBinaryData *value); /* false, no, off or 0, in any case */
bool has_owner_of_kind(const Wire__Meta *meta, const char *kind);
/* Adds them to a selector's text. False for an unknown operator. */
bool add_requirements(Buffer *text, Wire__Requirement *const *requirements, size_t count);

static inline const ProtobufCBinaryData *label_of(const Wire__Meta *meta, const char *key) {
    return pairs_get(meta->labels, meta->n_labels, key);
}

static inline const ProtobufCBinaryData *annotation_of(const Wire__Meta *meta, const char *key) {
    return pairs_get(meta->annotations, meta->n_annotations, key);
}

static inline bool binary_is(const ProtobufCBinaryData *bytes, const char *text) {
    return bytes && bytes->len > 0 && bytes->len == strlen(text) && memcmp(bytes->data, text, bytes->len) == 0;
}
