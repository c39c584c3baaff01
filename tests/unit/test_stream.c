/* tests/data/wire holds replies of kube-apiserver 1.34 about the pods pod-a to pod-d, byte for byte: the first page
 * of a list, a watch, a GET, a watch from an expired version, and the refusal of a version that is too large. */
#include "kube/stream.h"

#include "kube_support.h"

typedef struct Outcome {
    int result;
    char text[512]; /* the objects, then the version or the error */
    int code;
    size_t most_pending;
} Outcome;

typedef struct Capture {
    const char *name;
    StreamShape shape;
    const char *expected;
} Capture;

static const Capture captures[] = {
    { "list", STREAM_LIST, "+pod-a +pod-b +pod-c @222 more" },
    { "watch", STREAM_WATCH, "+pod-a +pod-b +pod-c +pod-d +pod-a +pod-b -pod-b @225" },
    { "object", STREAM_OBJECT, "+pod-a @219" },
};

static Buffer load(const char *name, bool protobuf) {
    CLEANUP_FREE char *path =
        xasprintf("%s/wire/%s.%s", or_else(getenv("TEST_DATA"), "tests/data"), name, protobuf ? "pb" : "json");
    FILE *file = must(fopen(path, "re"));
    char bytes[32768];
    Buffer content = { 0 };
    buffer_add(&content, bytes, fread(bytes, 1, sizeof bytes, file));
    assert_true(feof(file));
    assert_int_equal(fclose(file), 0);
    return content;
}

static uint32_t roll(uint32_t *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

static int note(void *userdata, const RawObject *object, bool removed) {
    CLEANUP_FREE char *name = object->json ? xstrdup(json_get_string(json_get_object(object->json, "metadata"), "name"))
                                           : wire_text(wire_bytes((Bytes){ object->bytes, object->size }, 1), 1);
    buffer_printf(userdata, "%c%s ", removed ? '-' : '+', or_else(name, "?"));
    return name ? 0 : -1;
}

/* Feeds the body in pieces of up to LONGEST bytes. */
static Outcome run(Stream stream, const char *body, size_t size, size_t longest, uint32_t seed) {
    CLEANUP_BUFFER Buffer seen = { 0 };
    Outcome outcome = { 0 };
    stream.resource = or_else(stream.resource, "pods");
    stream.object = note;
    stream.userdata = &seen;
    for (size_t offset = 0; offset < size && outcome.result >= 0;) {
        size_t piece = 1 + roll(&seed) % longest;
        piece = MIN(piece, size - offset);
        outcome.result = stream_feed(&stream, body + offset, piece);
        outcome.most_pending = MAX(outcome.most_pending, stream.pending.size);
        offset += piece;
    }
    if (outcome.result >= 0)
        outcome.result = stream_finish(&stream);
    assert_int_equal(outcome.result < 0, stream.error != NULL);
    if (stream.error)
        buffer_add_text(&seen, stream.error);
    else
        buffer_printf(&seen, "@%s%s", or_else(stream.version, ""), stream.next ? " more" : "");
    (void)snprintf(outcome.text, sizeof outcome.text, "%s", seen.data);
    outcome.code = stream.status.code;
    stream_done(&stream);
    return outcome;
}

static void any_splitting_gives_the_same_objects(UNUSED void **state) {
    ARRAY_FOREACH(capture, captures, ELEMENTSOF(captures))
        for (int protobuf = 0; protobuf < 2; protobuf++) {
            CLEANUP_BUFFER Buffer body = load(capture->name, protobuf);
            Stream stream = { .shape = capture->shape, .protobuf = protobuf };
            for (uint32_t seed = 0; seed < 64; seed++) {
                Outcome outcome = run(stream, body.data, body.size, (size_t)1 << (seed % 16), seed);
                assert_string_equal(outcome.text, capture->expected);
                assert_true(capture->shape == STREAM_OBJECT || outcome.most_pending < body.size / 2);
            }
        }
}

static void a_list_that_is_cut_short_is_never_a_shorter_list(UNUSED void **state) {
    for (int protobuf = 0; protobuf < 2; protobuf++) {
        CLEANUP_BUFFER Buffer body = load("list", protobuf);
        for (size_t size = 0; size < body.size; size += protobuf ? 1 : 7) {
            Outcome outcome = run((Stream){ .protobuf = protobuf }, body.data, size, 4096, 1);
            /* Only the envelope's empty last fields may be missing. */
            if (outcome.result >= 0) {
                assert_true(size + 4 >= body.size);
                assert_string_equal(outcome.text, captures[0].expected);
            }
        }
    }
}

static void damaged_bytes_give_one_outcome_however_they_are_split(UNUSED void **state) {
    uint32_t seed = 1;
    int failures = 0;
    for (size_t round = 0; round < 600; round++) {
        const Capture *capture = &captures[round % ELEMENTSOF(captures)];
        Stream stream = { .shape = capture->shape, .protobuf = round % 2 };
        CLEANUP_BUFFER Buffer body = load(capture->name, stream.protobuf);
        for (int i = 0; i < 3; i++) {
            size_t position = roll(&seed) % body.size;
            body.data[position] = (char)roll(&seed);
        }
        Outcome whole = run(stream, body.data, body.size, SIZE_MAX, seed);
        assert_string_equal(run(stream, body.data, body.size, 50, seed).text, whole.text);
        failures += whole.result < 0;
    }
    assert_true(failures > 100);
}

static void another_kind_is_refused_before_any_object(UNUSED void **state) {
    ARRAY_FOREACH(capture, captures, ELEMENTSOF(captures))
        for (int protobuf = 0; protobuf < 2; protobuf++) {
            CLEANUP_BUFFER Buffer body = load(capture->name, protobuf);
            Stream stream = { .shape = capture->shape, .protobuf = protobuf, .resource = "nodes" };
            Outcome outcome = run(stream, body.data, body.size, 100, 1);
            assert_non_null(startswith(outcome.text, "bad reply: asked for nodes, and got the kind Pod"));
        }
}

static void errors_are_read_in_both_encodings(UNUSED void **state) {
    for (int protobuf = 0; protobuf < 2; protobuf++) {
        CLEANUP_BUFFER Buffer expired = load("expired", protobuf), too_large = load("too-large", protobuf);
        Outcome outcome =
            run((Stream){ .shape = STREAM_WATCH, .protobuf = protobuf }, expired.data, expired.size, 9, 1);
        assert_int_equal(outcome.code, 410);
        assert_has(outcome.text, "too old resource version");

        CLEANUP(kube_status_done) KubeStatus status = kube_status_from_body(too_large.data, too_large.size);
        assert_true(status.too_large);
        assert_int_equal(status.code, 504);
        assert_int_equal(status.retry_after, SECOND);
        assert_string_equal(status.reason, "Timeout");
        assert_true(run((Stream){ .protobuf = protobuf }, too_large.data, too_large.size, 9, 1).result < 0);
    }
}

#define HEAD "{\"kind\":\"PodList\",\"metadata\":{\"resourceVersion\":\"7\"}"
#define POD "{\"metadata\":{\"name\":\"a\"}}"

static void only_a_list_is_a_list(UNUSED void **state) {
    static const char *const cases[][2] = {
        { HEAD ",\"items\":[]}", "@7" },
        { HEAD ",\"items\":null}", "@7" },
        { HEAD ",\"x\":{\"items\":[1]},\"items\":[" POD "]}", "+a @7" },
        { "", "bad reply" },
        { "{}", "has no kind" },
        { "[]", "not one JSON object" },
        { "<html>Welcome</html>", "not one JSON object" },
        { "{\"kind\":\"Status\",\"message\":\"sorry\",\"code\":500}", "sorry (HTTP 500)" },
        { "{\"kind\":\"PodList\",\"items\":[]}", "no resourceVersion" },
        { HEAD "}", "no items" },
        { HEAD ",\"items\":{}}", "no items" },
        { HEAD ",\"item\\u0073\":[" POD "]}", "no items" },
        { HEAD ",\"items\":[],\"items\":[]}", "items twice" },
        { HEAD ",\"items\":[null]}", "object was expected" },
        { HEAD ",\"items\":[" POD POD "]}", "object was expected" },
        { HEAD ",\"items\":[" POD ",]}", "object was expected" },
        { HEAD ",\"items\":[{}]}", "cannot be read" },
        { HEAD ",\"items\":[]}{}", "not one JSON object" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++)
        assert_has(run((Stream){ 0 }, cases[i][0], strlen(cases[i][0]), 5, 1).text, cases[i][1]);
}

static void a_custom_resource_names_its_kind_last(UNUSED void **state) {
    const char *body = "{\"items\":[" POD "],\"kind\":\"CrashLoopPolicyList\","
                       "\"metadata\":{\"continue\":\"\",\"resourceVersion\":\"7\"}}";
    assert_string_equal(run((Stream){ .resource = "crashlooppolicies" }, body, strlen(body), 5, 1).text, "+a @7");
    assert_true(run((Stream){ .resource = "pods" }, body, strlen(body), 5, 1).result < 0);
}

static void a_bookmark_moves_only_the_version(UNUSED void **state) {
    const char *body = "{\"type\":\"BOOKMARK\",\"object\":{\"kind\":\"Pod\",\"metadata\":{\"resourceVersion\":\"9\"}}}";
    assert_string_equal(run((Stream){ .shape = STREAM_WATCH }, body, strlen(body), 5, 1).text, "@9");
}

static Outcome run_padded(Stream stream, const char *start, char padding) {
    size_t size = STREAM_OBJECT_LIMIT + 100;
    CLEANUP_FREE char *body = xmalloc(size);
    memset(body, padding, size);
    for (size_t i = 0; start[i]; i++)
        body[i] = start[i];
    return run(stream, body, size, 1 << 20, 1);
}

static void size_and_depth_are_bounded(UNUSED void **state) {
    assert_has(run_padded((Stream){ 0 }, HEAD ",\"items\":[{\"a\":\"", 'x').text, "larger than 16 MiB");
    assert_has(run_padded((Stream){ .shape = STREAM_WATCH }, "{\"a\":", '[').text, "nested too deeply");
    assert_has(run_padded((Stream){ .shape = STREAM_WATCH, .protobuf = true }, "", 1).text, "larger than 16 MiB");
    assert_has(run_padded((Stream){ .shape = STREAM_OBJECT, .protobuf = true }, "", 1).text, "larger than 16 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_splitting_gives_the_same_objects),
        cmocka_unit_test(a_list_that_is_cut_short_is_never_a_shorter_list),
        cmocka_unit_test(damaged_bytes_give_one_outcome_however_they_are_split),
        cmocka_unit_test(another_kind_is_refused_before_any_object),
        cmocka_unit_test(errors_are_read_in_both_encodings),
        cmocka_unit_test(only_a_list_is_a_list),
        cmocka_unit_test(a_custom_resource_names_its_kind_last),
        cmocka_unit_test(a_bookmark_moves_only_the_version),
        cmocka_unit_test(size_and_depth_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
