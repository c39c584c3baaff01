#include "recording/redact.h"
#include "view_support.h"

static void compare_with_original(UNUSED void *userdata, const Capture *capture) {
    CLEANUP_JSON json_object *from_protobuf = redact(capture->kind, &capture->protobuf, NULL);
    CLEANUP_JSON json_object *from_json = redact(capture->kind, &capture->json, NULL);
    assert_same_facts(capture->kind, &capture->json, &(RawObject){ .json = from_protobuf }, false);
    assert_same_facts(capture->kind, &capture->json, &(RawObject){ .json = from_json }, false);
}

static void a_redacted_object_gives_the_same_facts(UNUSED void **state) {
    assert_true(each_capture(compare_with_original, NULL) > 150);
}

static void look_for_secret(void *userdata, const Capture *capture) {
    CLEANUP_JSON json_object *from_protobuf = redact(capture->kind, &capture->protobuf, NULL);
    CLEANUP_JSON json_object *from_json = redact(capture->kind, &capture->json, NULL);
    *(size_t *)userdata += strstr(json_text(capture->json.json), "hunter2") != NULL;
    assert_null(strstr(json_text(from_protobuf), "hunter2"));
    assert_null(strstr(json_text(from_json), "hunter2"));
}

static void no_secret_survives(UNUSED void **state) {
    size_t with_secret = 0;
    each_capture(look_for_secret, &with_secret);
    assert_true(with_secret > 40);
}

static json_object *redact_text(Kind kind, const char *text, char *const *node_annotations) {
    CLEANUP_JSON json_object *json = NULL;
    assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
    return redact(kind, &(RawObject){ .json = json }, node_annotations);
}

#define META "\"metadata\":{\"name\":\"x\",\"uid\":\"x\",\"namespace\":\"shop\",\"annotations\":{\"keep\":\"true\"}}"

static void a_configured_annotation_is_kept_on_nodes_alone(UNUSED void **state) {
    CLEANUP_STRV char **keys = strv_split("keep", " ");
    CLEANUP_JSON json_object *node = redact_text(KIND_NODE, "{" META "}", keys);
    CLEANUP_JSON json_object *pod = redact_text(KIND_POD, "{" META "}", keys);
    assert_non_null(strstr(json_text(node), "keep"));
    assert_null(strstr(json_text(pod), "keep"));
}

static const Workload *put_redacted(View *view, const char *spec) {
    CLEANUP_FREE char *text = xasprintf("{" META ",\"spec\":%s}", spec);
    CLEANUP_JSON json_object *json = redact_text(KIND_DEPLOYMENT, text, NULL);
    assert_int_equal(view_put(view, KIND_DEPLOYMENT, &(RawObject){ .json = json }), 0);
    return as_workload(only_object(view, KIND_DEPLOYMENT));
}

static void template_changes_and_damage_still_show(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    uint64_t hash = put_redacted(view, "{\"template\":{\"spec\":{\"hostname\":\"a\"}}}")->template;
    assert_true(hash == put_redacted(view, "{\"replicas\":2,\"template\":{\"spec\":{\"hostname\":\"a\"}}}")->template);
    assert_true(hash != put_redacted(view, "{\"template\":{\"spec\":{\"hostname\":\"b\"}}}")->template);

    assert_true(put_redacted(view, "{\"replicas\":\"2\"}")->object.damaged);
    assert_true(put_redacted(view, "{\"template\":{\"spec\":7}}")->object.damaged);
}

static void damaged_metadata_still_shows(UNUSED void **state) {
    static const char text[] = "{\"metadata\":{\"name\":\"x\",\"uid\":\"x\",\"namespace\":\"shop\",\"labels\":7}}";
    KIND_FOREACH(kind, ~kinds_that(UNWATCHED)) {
        CLEANUP(view_freep) View *view = view_new(NULL, NULL);
        CLEANUP_JSON json_object *json = redact_text(kind, text, NULL);
        assert_int_equal(view_put(view, kind, &(RawObject){ .json = json }), 0);
        assert_true(only_object(view, kind)->damaged);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_redacted_object_gives_the_same_facts),
        cmocka_unit_test(no_secret_survives),
        cmocka_unit_test(a_configured_annotation_is_kept_on_nodes_alone),
        cmocka_unit_test(template_changes_and_damage_still_show),
        cmocka_unit_test(damaged_metadata_still_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
