/* Both encodings of what a real API server sent. capture_encodings.py makes the data. */
#include "view/decode.h"
#include "view/reduce.h"
#include "view_support.h"

static void compare_encodings(UNUSED void *userdata, const Capture *capture) {
    assert_same_facts(capture->kind, &capture->json, &capture->protobuf, true);
}

static void protobuf_and_json_give_the_same_facts(UNUSED void **state) {
    assert_true(each_capture(compare_encodings, NULL) > 150);
}

/* NOLINTBEGIN(misc-no-recursion): no message of wire.proto holds itself. */
static char *field_name(const ProtobufCMessageDescriptor *type, const ProtobufCFieldDescriptor *field) {
    return xasprintf("%s.%s", type->short_name, field->name);
}

static bool is_set(const ProtobufCFieldDescriptor *field, const char *slot) {
    static const char zero[sizeof(int64_t)];
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return !isempty(*(char *const *)slot);
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return ((const ProtobufCBinaryData *)slot)->len > 0;
    return memcmp(slot, zero, field_size(field)) != 0;
}

static void note_fields(char ***seen, const ProtobufCMessage *message) {
    ARRAY_FOREACH(field, message->descriptor->fields, message->descriptor->n_fields) {
        const char *slot = (const char *)message + field->offset;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)((const char *)message + field->quantifier_offset);
            slot = *(char *const *)slot;
        }

        CLEANUP_FREE char *name = field_name(message->descriptor, field);
        for (; count > 0; count--, slot += field_size(field)) {
            if (is_set(field, slot) && !strv_contains(*seen, name))
                strv_add(seen, name);
            if (is_set(field, slot) && field->type == PROTOBUF_C_TYPE_MESSAGE)
                note_fields(seen, *(ProtobufCMessage *const *)slot);
        }
    }
}

static void assert_fields_seen(char *const *seen, const ProtobufCMessageDescriptor *type) {
    ARRAY_FOREACH(field, type->fields, type->n_fields) {
        CLEANUP_FREE char *name = field_name(type, field);
        if (!strv_contains(seen, name))
            fail_msg("no captured object sets %s", name);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            assert_fields_seen(seen, field->descriptor);
    }
}
/* NOLINTEND(misc-no-recursion) */

static void note_capture(void *userdata, const Capture *capture) {
    CLEANUP(arena_done) Arena arena;
    arena_init(&arena);

    const void *message = decode(&arena, message_type_of(capture->kind), &capture->protobuf);
    const Source source = { .kind = capture->kind, .raw = &capture->protobuf, .arena = &arena };
    note_fields(userdata, message);
    if (capture->kind == KIND_CRON_JOB)
        note_fields(userdata, decode_template(&source, &((const Wire__CronJob *)message)->spec->job_template));
}

static void the_captured_objects_set_every_field(UNUSED void **state) {
    CLEANUP_STRV char **seen = NULL;
    each_capture(note_capture, &seen);

    /* A custom resource has no protobuf. */
    KIND_FOREACH(kind, ~(BIT(KIND_LONGHORN_REPLICA) | BIT(KIND_CEPH_CLUSTER)))
        assert_fields_seen(seen, message_type_of(kind));
    assert_fields_seen(seen, &wire__job_template__descriptor);
}

static void put_protobuf(void *userdata, const Capture *capture) {
    assert_int_equal(view_put(userdata, capture->kind, &capture->protobuf), 0);
}

#define TEMPLATE "images=app=web:2 log=tail:1 proxy=envoy:1"
#define SELECTOR "selector=app=web,tier in (a,b),!canary"

static void the_samples_give_these_facts(UNUSED void **state) {
    static const struct Expected {
        Kind kind;
        const char *facts;
    } expected[] = {
        { KIND_POD, "crashing label=app:web label=empty: owner=ReplicaSet/web-1 deleted=7m node=metal-1"
                    " ready_changed=5m daemon detail restart_policy=1 finalizer=example.com/hold"
                    " container=app image=web:2 restarts=12 starting"
                    " now=waiting reason=CrashLoopBackOff message=back-off\xef\xbf\xbdhunter2"
                    " last=terminated reason=OOMKilled message=hunter2 exit=137 started=3m finished=4m"
                    " container=proxy image=envoy:1 init sidecar now=running started=2m" },
        { KIND_POD, "mirror ignored finished mirror" },
        { KIND_POD, "osd label=app:rook-ceph-osd stores=Rook node=metal-2 term=kubernetes.io/hostname=metal-2 detail" },
        { KIND_POD,
          "disk-and-more persistent tolerates claim=db host_data=/srv/data"
          " protection=the annotation karpenter.sh/do-not-disrupt=true of Karpenter"
          " node=metal-3 term=kubernetes.io/hostname in (metal-3) detail"
          " container=app image=web:2 pull=1 now=waiting reason=ErrImagePull message=hunter2/web:2: not found" },
        { KIND_DEPLOYMENT, "web generation=7 " TEMPLATE " " SELECTOR " manager=argocd replicas=3 critical keda" },
        { KIND_DEPLOYMENT, "held " TEMPLATE " " SELECTOR " manager=reapd stopped by_reapd rolled_out critical"
                           " reason=why at=2026-01-01T00:08:00Z by=web intent=token previous=3" },
        { KIND_STATEFUL_SET,
          "db generation=7 " TEMPLATE " " SELECTOR " replicas=3 rolled_out deletes_volumes ordered critical" },
        { KIND_CRON_JOB, "nightly " TEMPLATE " manager=flux replicas=1 stopped rolled_out critical" },
        { KIND_REPLICA_SET, "web-1 owner=Deployment/web" },
        { KIND_JOB, "nightly-1 owner=CronJob/nightly succeeded" },
        { KIND_AUTOSCALER, "db owner=ScaledObject/db kind=StatefulSet name=db keda" },
        { KIND_NODE, "dead annotation=example.com/token:hunter2 annotation=keep:true finalizer=example.com/hold"
                     " cidr=10.1.0.0/24 cidr=fd00::/64 provider=metal://1 ready=Unknown ready_changed=3m heartbeat=2m"
                     " reason=NodeStatusUnknown message=hunter2 uuid=4c4c machine=5e5e address=192.0.2.1"
                     " cordoned taint=disk value=bad effect=NoExecute added=4m" },
        { KIND_VOLUME, "local bound node=metal-1 term=zone notin (a),disks>2" },
        { KIND_ATTACHMENT, "attached node=metal-1" },
        { KIND_LEASE, "metal-1 renewed=5m" },
        { KIND_VOLUME, "host bound claim=sample/db" },
        { KIND_SERVICE, "hook selects=app:web external" },
        { KIND_CLAIM, "scratch owner=Pod/crashing owned" },
        { KIND_EVENT, "pull at=3m pull=1" },
        { KIND_VALIDATING_WEBHOOKS, "validate calls=sample/hook calls=sample/other" },
        { KIND_MUTATING_WEBHOOKS, "mutate calls=sample/hook" },
        { KIND_API_SERVICE, "v1.lab.example calls=sample/hook" },
        { KIND_RESOURCE_DEFINITION, "things.crd.example calls=sample/hook" },
    };
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    each_capture(put_protobuf, view);

    ARRAY_FOREACH(row, expected, ELEMENTSOF(expected)) {
        CLEANUP_FREE char *name = xstrndup(row->facts, strcspn(row->facts, " "));
        const Object *object = view_find(view, row->kind, "sample", name);
        assert_non_null(object);
        CLEANUP_FREE char *facts = describe(object, true);
        assert_string_equal(facts, row->facts);
        assert_int_equal(object->created, SAMPLE_EPOCH + 60);
    }

    size_t persistent = 0;
    const Pod *pod = NULL;
    SET_FOREACH(pod, view_all(view, KIND_POD)) {
        assert_int_equal(pod->persistent, startswith(pod->object.name, "disk-") != NULL);
        persistent += pod->persistent;
    }
    assert_int_equal(persistent, 22);
}

static void spoil(void *userdata, const Capture *capture) {
    if (!streq(capture->name, "crashing") && !streq(capture->name, "web") && !streq(capture->name, "local"))
        return;

    size_t *outcomes = userdata;
    CLEANUP_FREE uint8_t *bytes =
        memcpy(xmalloc(capture->protobuf.size), capture->protobuf.bytes, capture->protobuf.size);
    for (size_t i = 0; i < capture->protobuf.size; i++) {
        CLEANUP(view_freep) View *view = view_new(NULL, NULL);
        bytes[i] ^= 0x47;
        if (view_put(view, capture->kind, &(RawObject){ .bytes = bytes, .size = capture->protobuf.size }) < 0) {
            assert_int_equal(view_all(view, capture->kind)->count, 0);
            outcomes[0]++;
        } else
            outcomes[1] += only_object(view, capture->kind)->damaged;
        bytes[i] ^= 0x47;
    }
}

static void a_spoilt_byte_is_survived_and_leaks_nothing(UNUSED void **state) {
    size_t refused_and_damaged[2] = { 0 };
    each_capture(spoil, refused_and_damaged);
    assert_true(refused_and_damaged[0] > 0 && refused_and_damaged[1] > 0);
    assert_int_equal(atom_count(), 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): no message of wire.proto holds itself. */
static void assert_same_message(const ProtobufCMessage *ours, const ProtobufCMessage *theirs) {
    assert_int_equal(!ours, !theirs);
    for (unsigned i = 0; ours && theirs && i < ours->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &ours->descriptor->fields[i];
        const char *a = (const char *)ours, *b = (const char *)theirs;
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (field->quantifier_offset)
            assert_memory_equal(a + field->quantifier_offset, b + field->quantifier_offset,
                                repeated ? sizeof(size_t) : sizeof(protobuf_c_boolean));
        size_t count = repeated ? *(const size_t *)(a + field->quantifier_offset) : 1;
        a = repeated ? *(char *const *)(a + field->offset) : a + field->offset;
        b = repeated ? *(char *const *)(b + field->offset) : b + field->offset;

        for (; count > 0; count--, a += field_size(field), b += field_size(field)) {
            const ProtobufCBinaryData *x = (const void *)a, *y = (const void *)b;
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                assert_same_message(*(ProtobufCMessage *const *)a, *(ProtobufCMessage *const *)b);
            else if (field->type == PROTOBUF_C_TYPE_STRING)
                assert_true(streq(*(char *const *)a, *(char *const *)b));
            else if (field->type == PROTOBUF_C_TYPE_BYTES)
                assert_true(x->len == y->len && (x->len == 0 || memcmp(x->data, y->data, x->len) == 0));
            else
                assert_memory_equal(a, b, field_size(field));
        }
    }
}

static void compare_with_library(UNUSED void *userdata, const Capture *capture) {
    const ProtobufCMessageDescriptor *type = message_type_of(capture->kind);
    /* Every shorter size cuts it, nearly always within a field. */
    for (size_t size = capture->protobuf.size; size > 0; size -= MIN(size, 97)) {
        CLEANUP(arena_done) Arena arena;
        arena_init(&arena);
        ProtobufCMessage *theirs = protobuf_c_message_unpack(type, NULL, size, capture->protobuf.bytes);
        assert_same_message(decode(&arena, type, &(RawObject){ .bytes = capture->protobuf.bytes, .size = size }),
                            theirs);
        protobuf_c_message_free_unpacked(theirs, NULL);
    }
}

static void protobuf_is_read_as_protobuf_c_reads_it(UNUSED void **state) {
    assert_true(each_capture(compare_with_library, NULL) > 150);
}

static bool decodes_as_pod(const void *bytes, size_t size) {
    CLEANUP(arena_done) Arena arena;
    arena_init(&arena);
    return decode(&arena, &wire__pod__descriptor, &(RawObject){ .bytes = bytes, .size = size });
}

static void a_field_of_another_type_or_too_many_parts_are_refused(UNUSED void **state) {
    assert_true(decodes_as_pod("\x0a\x02\x38\x07", 4));              /* a generation */
    assert_false(decodes_as_pod("\x0a\x03\x3a\x01\x07", 5));         /* as text */
    assert_false(decodes_as_pod("\x0a\x05\x3d\x07\x00\x00\x00", 7)); /* as four bytes */
    assert_false(decodes_as_pod("\x08\x01", 2));                     /* metadata as a number */

    CLEANUP_BUFFER Buffer pod = { 0 };
    for (size_t i = 0; i < 1000000; i++)
        buffer_add(&pod, "\x12\x02\x12\x00", 4); /* one more container */
    assert_true(decodes_as_pod(pod.data, 4000));
    assert_false(decodes_as_pod(pod.data, pod.size));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(protobuf_and_json_give_the_same_facts),
        cmocka_unit_test(the_captured_objects_set_every_field),
        cmocka_unit_test(the_samples_give_these_facts),
        cmocka_unit_test(a_spoilt_byte_is_survived_and_leaks_nothing),
        cmocka_unit_test(protobuf_is_read_as_protobuf_c_reads_it),
        cmocka_unit_test(a_field_of_another_type_or_too_many_parts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
