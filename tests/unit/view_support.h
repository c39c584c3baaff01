/* view_support.h: the captured objects of tests/data/encodings.jsonl.gz, and facts as text. */
#pragma once

#include <inttypes.h>
#include <openssl/evp.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/text.h"
#include "recording/file.h"
#include "view/view.h"

#include <cmocka.h>

/* 2026-01-01T00:00:00Z, from which the samples count their minutes. */
#define SAMPLE_EPOCH 1767225600

DEFINE_CAST(as_autoscaler, Autoscaler, BIT(KIND_AUTOSCALER))
DEFINE_CAST(as_attachment, Attachment, BIT(KIND_ATTACHMENT))
DEFINE_CAST(as_service, Service, BIT(KIND_SERVICE))
DEFINE_CAST(as_claim, Claim, BIT(KIND_CLAIM))
DEFINE_CAST(as_event, Event, BIT(KIND_EVENT))
DEFINE_CAST(as_api_caller, ApiCaller, CALLER_KINDS)

typedef struct Capture {
    Kind kind;
    const char *name;
    RawObject json, protobuf;
} Capture;

static inline RecordingReader *open_data(const char *name) {
    CLEANUP_FREE char *path = xasprintf("%s/%s", or_else(getenv("TEST_DATA"), "tests/data"), name);
    RecordingReader *recording = NULL;
    assert_int_equal(recording_open(path, &recording, NULL), 0);
    return recording;
}

static inline size_t each_capture(void (*visit)(void *userdata, const Capture *capture), void *userdata) {
    CLEANUP(recording_closep) RecordingReader *recording = open_data("encodings.jsonl.gz");
    RecordingEvent event;
    size_t count = 0;

    for (; recording_read(recording, &event, NULL) > 0; count++) {
        json_object *object = json_get_object(event.object, "object");
        const char *base64 = json_get_string(event.object, "protobuf");
        CLEANUP_FREE uint8_t *bytes = xmalloc(strlen(base64));
        size_t size = (size_t)EVP_DecodeBlock(bytes, (const uint8_t *)base64, (int)strlen(base64));
        size_t padding = strlen(base64) - strcspn(base64, "=");

        const Capture capture = {
            .kind = kind_parse(json_get_string(object, "kind")),
            .name = json_get_string(json_get_object(object, "metadata"), "name"),
            .json = { .json = object },
            .protobuf = { .bytes = bytes, .size = size - padding },
        };
        visit(userdata, &capture);
    }
    return count;
}

/* Each of these says nothing of what is absent. */
static inline void say_text(Buffer *out, const char *name, const char *text) {
    if (text)
        buffer_printf(out, " %s=%s", name, text);
}

static inline void say_number(Buffer *out, const char *name, int64_t number) {
    if (number != 0)
        buffer_printf(out, " %s=%" PRId64, name, number);
}

static inline void say_flag(Buffer *out, const char *name, bool flag) {
    if (flag)
        buffer_printf(out, " %s", name);
}

static inline void say_time(Buffer *out, const char *name, Seconds time) {
    if (time != 0)
        buffer_printf(out, " %s=%.12gm", name, ((double)time - SAMPLE_EPOCH) / 60);
}

static inline void say_list(Buffer *out, const char *name, char *const *list) {
    STRV_FOREACH(item, list)
        say_text(out, name, *item);
}

static inline void say_labels(Buffer *out, const char *name, Labels labels) {
    const char *key = NULL, *value = NULL;
    while (labels_next(&labels, &key, &value))
        buffer_printf(out, " %s=%s:%s", name, key, value);
}

static inline void say_run(Buffer *out, const char *name, const Run *run, bool free_text) {
    static const char *const states[] = { NULL, "waiting", "running", "terminated" };
    say_text(out, name, states[run->state]);
    say_text(out, "reason", run->reason);
    say_text(out, "message", free_text ? run->message : NULL);
    say_number(out, "exit", run->exit_code);
    say_time(out, "started", run->started);
    say_time(out, "finished", run->finished);
}

static inline void say_placement(Buffer *out, const Placement *placement) {
    say_list(out, "node", placement->node_names);
    ARRAY_FOREACH(term, placement->terms, placement->n_terms)
        say_text(out, "term", selector_text(*term));
}

static inline void say_pod(Buffer *out, const Pod *pod, bool free_text) {
    say_text(out, "node", pod->node);
    say_flag(out, "ready", pod->ready);
    say_time(out, "ready_changed", pod->ready_changed);
    say_flag(out, "finished", pod->finished);
    say_flag(out, "mirror", pod->mirror);
    say_flag(out, "daemon", pod->daemon);
    say_flag(out, "persistent", pod->persistent);
    say_flag(out, "exited", pod->exited);
    say_flag(out, "ephemeral_claim", pod->ephemeral_claim);
    say_flag(out, "tolerates", pod->tolerates_out_of_service);
    say_number(out, "roles", pod->roles);
    say_list(out, "claim", pod_extras(pod)->claims);
    say_text(out, "host_data", pod_extras(pod)->host_data);
    say_text(out, "stores", pod_extras(pod)->storage_system);
    say_text(out, "protection", pod_extras(pod)->foreign.protection);
    say_placement(out, &pod_extras(pod)->placement);
    if (!pod_detail(pod))
        return;

    say_flag(out, "detail", true);
    say_number(out, "restart_policy", pod_detail(pod)->restart_policy);
    say_list(out, "finalizer", pod_detail(pod)->finalizers);
    ARRAY_FOREACH(container, pod_detail(pod)->containers, pod_detail(pod)->n_containers) {
        say_text(out, "container", container->name);
        say_text(out, "image", container->image);
        say_number(out, "restarts", container->restarts);
        say_number(out, "pull", container->pull_failure);
        say_flag(out, "init", container->init);
        say_flag(out, "sidecar", container->sidecar);
        say_flag(out, "starting", container->starting);
        say_run(out, "now", &container->now, free_text);
        say_run(out, "last", &container->last, free_text);
    }
}

static inline void say_workload(Buffer *out, const Workload *workload) {
    say_number(out, "generation", workload->generation);
    say_text(out, "images", workload->images);
    say_text(out, "selector", workload->selector);
    say_text(out, "manager", workload->replicas_manager);
    say_number(out, "replicas", workload->replicas);
    say_flag(out, "stopped", workload->stopped);
    say_flag(out, "by_reapd", workload->stopped_by_reapd);
    say_flag(out, "rolled_out", workload->rolled_out);
    say_flag(out, "deletes_volumes", workload->deletes_volumes);
    say_flag(out, "ordered", workload->ordered_ready);
    say_flag(out, "critical", workload->critical);
    say_flag(out, "keda", workload->keda);
    if (!workload->marks)
        return;

    say_text(out, "reason", workload->marks->reason);
    say_text(out, "at", workload->marks->at);
    say_text(out, "by", workload->marks->by);
    say_text(out, "intent", workload->marks->intent);
    say_number(out, "previous", workload->marks->previous_replicas);
}

static inline void say_node(Buffer *out, const Node *node, bool free_text) {
    static const char *const readiness[] = { NULL, "True", "False", "Unknown" };
    say_labels(out, "annotation", free_text ? node->annotations : NULL);
    say_list(out, "finalizer", node->finalizers);
    say_list(out, "cidr", node->pod_cidrs);
    say_text(out, "provider", node->provider_id);
    say_text(out, "ready", readiness[node->ready]);
    say_time(out, "ready_changed", node->ready_changed);
    say_time(out, "heartbeat", node->heartbeat);
    say_text(out, "reason", node->ready_reason);
    if (free_text) {
        say_text(out, "message", node->ready_message);
        say_text(out, "uuid", node->system_uuid);
        say_text(out, "machine", node->machine_id);
        say_list(out, "address", node->addresses);
    }
    say_flag(out, "cordoned", node->cordoned);
    ARRAY_FOREACH(taint, node->taints, node->n_taints) {
        say_text(out, "taint", taint->key);
        say_text(out, "value", taint->value);
        say_text(out, "effect", taint->effect);
        say_time(out, "added", taint->added);
    }
}

/* Every fact but identity, creation and the template's hash. FREE_TEXT adds what a recording leaves out. */
static inline char *describe(const Object *object, bool free_text) {
    Buffer out = { 0 };

    buffer_printf(&out, "%s", object->name);
    say_labels(&out, "label", object->labels);
    if (object->owner)
        buffer_printf(&out, " owner=%s/%s", object->owner->kind, object->owner->name);
    say_time(&out, "deleted", object->deleted);
    say_flag(&out, "ignored", object->ignored);
    say_flag(&out, "damaged", object->damaged);

    if (as_pod(object))
        say_pod(&out, as_pod(object), free_text);
    else if (as_workload(object))
        say_workload(&out, as_workload(object));
    else if (as_node(object))
        say_node(&out, as_node(object), free_text);
    else if (as_job(object))
        say_flag(&out, "succeeded", as_job(object)->succeeded);
    else if (as_attachment(object))
        say_text(&out, "node", as_attachment(object)->node);
    else if (as_lease(object))
        say_time(&out, "renewed", as_lease(object)->renewed);
    else if (as_autoscaler(object)) {
        say_text(&out, "kind", kind_info(as_autoscaler(object)->target_kind)->name);
        say_text(&out, "name", as_autoscaler(object)->target_name);
        say_flag(&out, "keda", as_autoscaler(object)->keda);
    } else if (as_volume(object)) {
        say_flag(&out, "bound", as_volume(object)->bound);
        say_text(&out, "claim", as_volume(object)->host_claim);
        say_placement(&out, &as_volume(object)->placement);
    } else if (as_service(object)) {
        say_labels(&out, "selects", as_service(object)->selector);
        say_flag(&out, "external", as_service(object)->external);
    } else if (as_claim(object))
        say_flag(&out, "owned", !uid_equal(as_claim(object)->pod, (Uid){ 0 }));
    else if (as_event(object)) {
        say_time(&out, "at", as_event(object)->time);
        say_number(&out, "pull", free_text ? as_event(object)->pull_failure : 0);
    } else if (as_api_caller(object))
        say_list(&out, "calls", as_api_caller(object)->services);
    return buffer_take(&out);
}

static inline const Object *only_object(const View *view, Kind kind) {
    size_t position = 0;
    assert_int_equal(view_all(view, kind)->count, 1);
    return set_next(view_all(view, kind), &position);
}

static inline void assert_same_facts(Kind kind, const RawObject *raw_a, const RawObject *raw_b, bool free_text) {
    CLEANUP(view_freep) View *view_a = view_new(NULL, NULL), *view_b = view_new(NULL, NULL);
    assert_int_equal(view_put(view_a, kind, raw_a), 0);
    assert_int_equal(view_put(view_b, kind, raw_b), 0);

    const Object *a = only_object(view_a, kind), *b = only_object(view_b, kind);
    CLEANUP_FREE char *facts_a = describe(a, free_text), *facts_b = describe(b, free_text);
    assert_string_equal(facts_a, facts_b);
    assert_true(uid_equal(a->uid, b->uid) && a->namespace == b->namespace && a->created == b->created);
    assert_true(streq(object_version(a), object_version(b)) && (!a->owner || uid_equal(a->owner->uid, b->owner->uid)));
}
