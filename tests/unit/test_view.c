#include <errno.h>

#include "track/pod.h"
#include "view_support.h"

/* JSON with ' for ". */
static int put_json(View *view, Kind kind, const char *quoted) {
    CLEANUP_FREE char *text = xstrdup(quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    CLEANUP_JSON json_object *json = NULL;
    assert_int_equal(json_parse(text, strlen(text), &json, NULL), 0);
    return view_put(view, kind, &(RawObject){ .json = json });
}

/* The UID is the name unless METADATA gives another. METADATA and BODY are further members, each after a comma. */
static const Object *put(View *view, Kind kind, const char *name, const char *metadata, const char *body) {
    CLEANUP_FREE char *text =
        xasprintf("{'metadata':{'name':'%s','uid':'%s','namespace':'shop'%s}%s}", name, name, metadata, body);
    assert_int_equal(put_json(view, kind, text), 0);
    return view_get(view, kind, uid_parse(name));
}

#define OWNED_BY(kind, uid)                                                                                            \
    ",'ownerReferences':[{'kind':'" kind "','name':'" uid "','uid':'" uid "','controller':true}]"
#define ON(node) ",'spec':{'nodeName':'" node "'}"
#define READY "'conditions':[{'type':'Ready','status':'True'}]"

static size_t count_children(const View *view, const char *owner) {
    size_t count = 0;
    for (const Object *child = view_children(view, uid_parse(owner)); child; child = LIST_NEXT(child, siblings))
        count++;
    return count;
}

static size_t count_pods_on(const View *view, const char *node) {
    size_t count = 0;
    for (const Pod *pod = view_pods_on(view, node); pod; pod = LIST_NEXT(pod, neighbours))
        count++;
    return count;
}

static void a_containers_own_restart_policy_overrides_its_pods(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    const Pod *pod = as_pod(put(view, KIND_POD, "web", "",
                                ",'spec':{'containers':[{'name':'once','restartPolicy':'OnFailure'},{'name':'app'}]},"
                                "'status':{'containerStatuses':["
                                "{'name':'once','restartCount':3,'state':{'terminated':{'exitCode':0}}},"
                                "{'name':'app','restartCount':3,'state':{'terminated':{'exitCode':0}}}]}"));
    assert_null(container_wait_reason(pod, &pod_detail(pod)->containers[0]));
    assert_string_equal(container_wait_reason(pod, &pod_detail(pod)->containers[1]), "CrashLoopBackOff");
}

static void a_real_kubelets_pods_are_tied_to_their_workloads_and_node(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    CLEANUP(recording_closep) RecordingReader *recording = open_data("zoo.jsonl.gz");
    for (RecordingEvent event; recording_read(recording, &event, NULL) > 0;) {
        Kind kind = kind_parse(json_get_string(event.object, "kind"));
        assert_int_equal(view_put(view, kind, &(RawObject){ .json = event.object }), 0);
        assert_int_equal(view_damaged(view, kind), 0);
    }

    const Node *node = as_node(only_object(view, KIND_NODE));
    assert_int_equal(node->ready, READY_TRUE);
    assert_int_equal(count_pods_on(view, node->object.name), 10);

    size_t healthy = 0, crashing = 0;
    const Pod *pod = NULL;
    SET_FOREACH(pod, view_all(view, KIND_POD)) {
        const Workload *workload = view_workload_of(view, &pod->object);
        if (workload && streq(workload->object.name, "healthy")) {
            assert_true(pod->ready && !pod_detail(pod) && !object_version(&pod->object));
            assert_string_equal(workload->selector, "app=healthy");
            healthy++;
        } else if (workload && streq(workload->object.name, "crash")) {
            const Container *app = pod_detail(pod)->containers;
            assert_true(app->now.exit_code == 1 || app->last.exit_code == 1);
            crashing++;
        }
    }
    assert_true(healthy == 1 && crashing == 2);
}

static void an_update_moves_a_pod_between_indexes(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    put(view, KIND_POD, "a", OWNED_BY("ReplicaSet", "old"), ON("one"));
    put(view, KIND_POD, "b", OWNED_BY("ReplicaSet", "old"), ON("one"));
    put(view, KIND_POD, "a", OWNED_BY("ReplicaSet", "new"), ON("two"));
    assert_true(count_children(view, "old") == 1 && count_children(view, "new") == 1);
    assert_true(count_pods_on(view, "one") == 1 && count_pods_on(view, "two") == 1);

    view_forget(view, KIND_POD, uid_parse("a"));
    view_forget(view, KIND_POD, uid_parse("b"));
    assert_true(count_children(view, "old") == 0 && count_pods_on(view, "one") == 0);
    assert_int_equal(atom_count(), 0);
}

static void an_owner_chain_holds_only_by_uid_kind_and_namespace(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    const Object *web = put(view, KIND_DEPLOYMENT, "web", "", ""), *db = put(view, KIND_STATEFUL_SET, "db", "", "");
    const Object *cron = put(view, KIND_CRON_JOB, "cron", "", "");
    assert_ptr_equal(view_workload_of(view, put(view, KIND_REPLICA_SET, "rs", OWNED_BY("Deployment", "web"), "")), web);
    assert_ptr_equal(view_workload_of(view, put(view, KIND_JOB, "job", OWNED_BY("CronJob", "cron"), "")), cron);

    const struct Row {
        const char *name, *metadata;
        const Object *workload;
    } rows[] = {
        { "miscalls-its-owner", OWNED_BY("Job", "rs"), NULL },
        { "of-web", OWNED_BY("ReplicaSet", "rs"), web },
        { "of-db", OWNED_BY("StatefulSet", "db"), db },
        { "of-cron", OWNED_BY("Job", "job"), cron },
        { "elsewhere", OWNED_BY("ReplicaSet", "rs") ",'namespace':'other'", NULL },
        { "skips-a-step", OWNED_BY("Deployment", "web"), NULL },
        { "other-uid", ",'ownerReferences':[{'kind':'ReplicaSet','name':'rs','uid':'x','controller':true}]", NULL },
        { "uncontrolled", ",'ownerReferences':[{'kind':'ReplicaSet','name':'rs','uid':'rs'}]", NULL },
    };
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
        assert_ptr_equal(view_workload_of(view, put(view, KIND_POD, row->name, row->metadata, "")), row->workload);
}

static void log_change(void *userdata, const Object *before, const Object *after) {
    buffer_printf(userdata, "%s>%s ", before ? before->name : "", after ? after->name : "");
    if (before && before->owner)
        buffer_printf(userdata, "of %s ", before->owner->name);
}

static void a_sweep_removes_only_what_its_own_list_left_out(UNUSED void **state) {
    CLEANUP_BUFFER Buffer changes = { 0 };
    CLEANUP(view_freep) View *view = view_new(log_change, &changes);
    put(view, KIND_POD, "stays", "", "");
    put(view, KIND_POD, "goes", OWNED_BY("Job", "job"), "");
    put(view, KIND_POD, "far", ",'namespace':'other'", "");
    put(view, KIND_JOB, "job", "", "");

    view_mark(view, KIND_POD, "other");
    view_mark(view, KIND_POD, "shop");
    put(view, KIND_POD, "stays", "", "");
    assert_int_equal(view_all(view, KIND_POD)->count, 3);
    view_sweep(view, KIND_POD, "shop");
    assert_string_equal(changes.data, ">stays >goes >far >job stays>stays goes> of job ");

    put(view, KIND_NAMESPACE, "shop", "", "");
    put(view, KIND_NAMESPACE, "other", "", "");
    view_mark(view, KIND_NAMESPACE, "other");
    view_sweep(view, KIND_NAMESPACE, "other");
    assert_string_equal(only_object(view, KIND_NAMESPACE)->name, "shop");
}

static void a_reused_name_finds_the_new_object(UNUSED void **state) {
    const Kind kinds[] = { KIND_NODE, KIND_DEPLOYMENT };
    ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
        CLEANUP(view_freep) View *view = view_new(NULL, NULL);
        put(view, *kind, "old", ",'name':'x','creationTimestamp':'2026-01-01T00:00:00Z'", "");
        view_mark(view, *kind, NULL);
        const Object *fresh = put(view, *kind, "new", ",'name':'x'", "");
        assert_ptr_equal(view_find(view, *kind, "shop", "x"), fresh);
        view_sweep(view, *kind, NULL);
        assert_ptr_equal(view_find(view, *kind, "shop", "x"), fresh);
        view_forget(view, *kind, fresh->uid);
        assert_null(view_find(view, *kind, "shop", "x"));
    }
}

static void an_unreadable_body_is_damage_until_it_is_mended(UNUSED void **state) {
    static const struct Row {
        Kind kind;
        const char *body;
    } rows[] = {
        { KIND_POD, ",'status':{'containerStatuses':[{'restartCount':'12'}]}" },
        { KIND_POD, ",'status':{'conditions':[null]}" },
        { KIND_POD, ",'spec':[]" },
        { KIND_DEPLOYMENT, ",'spec':{'replicas':4294967296}" },
        { KIND_DEPLOYMENT, ",'spec':{'template':'text'}" },
        { KIND_DEPLOYMENT, ",'spec':{'template':{'spec':{'containers':{}}}}" },
        { KIND_STATEFUL_SET, ",'spec':{'selector':{'matchExpressions':[{'key':'a','operator':'Near'}]}}" },
        { KIND_CRON_JOB, ",'spec':{'suspend':'false'}" },
        { KIND_NODE, ",'status':{'conditions':[{'lastTransitionTime':'yesterday'}]}" },
        { KIND_VOLUME, ",'spec':{'nodeAffinity':{'required':{'nodeSelectorTerms':[{'matchExpressions':[{}]}]}}}" },
    };
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows)) {
        CLEANUP(view_freep) View *view = view_new(NULL, NULL);
        const Object *object = put(view, row->kind, "x", OWNED_BY("Job", "job"), row->body);
        assert_true(object->damaged && count_children(view, "job") == 1);
        assert_int_equal(view_damaged(view, row->kind), 1);
        assert_false(put(view, row->kind, "x", "", "")->damaged);
        assert_int_equal(view_damaged(view, row->kind), 0);
    }
}

static void unreadable_metadata_is_damage_too(UNUSED void **state) {
    for (Kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        CLEANUP(view_freep) View *view = view_new(NULL, NULL);
        const Object *object = put(view, kind, "x", OWNED_BY("Job", "job") ",'labels':{'reapd/ignore':true}", "");
        assert_true(object->damaged && !object->owner && streq(object->name, "x"));
    }
}

static void an_object_without_identity_is_refused(UNUSED void **state) {
    static const char *const texts[] = {
        "[]",
        "{'metadata':null}",
        "{'metadata':{'name':'x','namespace':'shop'}}",
        "{'metadata':{'name':'x','uid':'x'}}",
        "{'metadata':{'name':'x','uid':7,'namespace':'shop'}}",
    };
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    ARRAY_FOREACH(text, texts, ELEMENTSOF(texts))
        assert_int_equal(put_json(view, KIND_POD, *text), -EBADMSG);
    assert_int_equal(view_all(view, KIND_POD)->count, 0);
}

static void a_nul_cannot_forge_a_label_or_cut_a_value(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    const Node *node =
        as_node(put(view, KIND_NODE, "x",
                    ",'annotations':{'a':'\\u0000reapd/off\\u0000fenced','reapd/ignore':'false\\u0000','z':'1'}", ""));
    assert_null(labels_get(node->annotations, OFF_KEY));
    assert_string_equal(labels_get(node->annotations, "z"), "1");
    assert_true(node->object.ignored);
}

static void only_a_troubled_pod_has_detail(UNUSED void **state) {
    static const struct Row {
        const char *metadata, *body;
        bool detail;
    } rows[] = {
        { "", ",'status':{" READY "}", false },
        { "", ",'status':{'phase':'Failed'}", false },
        { "", ",'status':{'phase':'Pending'}", true },
        { "", ",'status':{'conditions':[{'type':'ContainersReady','status':'True'},{'type':'Ready','status':'False'}]}",
          true },
        { "", ",'status':{" READY ",'containerStatuses':[{'restartCount':1}]}", true },
        { "", ",'status':{" READY ",'initContainerStatuses':[{'state':{'waiting':{}}}]}", true },
        { ",'deletionTimestamp':'2026-01-01T00:00:00Z'", ",'status':{" READY "}", true },
    };
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
        assert_int_equal(pod_detail(as_pod(put(view, KIND_POD, "x", row->metadata, row->body))) != NULL, row->detail);
}

static uint64_t template_of(View *view, const char *body) {
    return as_workload(put(view, KIND_DEPLOYMENT, "web", "", body))->template;
}

static void the_template_hash_covers_fields_that_are_not_read(UNUSED void **state) {
    CLEANUP(view_freep) View *view = view_new(NULL, NULL);
    uint64_t hash = template_of(view, ",'spec':{'replicas':1,'template':{'spec':{'hostname':'a'}}}");
    assert_true(hash == template_of(view, ",'spec':{'replicas':2,'template':{'spec':{'hostname':'a'}}}"));
    assert_true(hash != template_of(view, ",'spec':{'replicas':1,'template':{'spec':{'hostname':'b'}}}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_kubelets_pods_are_tied_to_their_workloads_and_node),
        cmocka_unit_test(a_containers_own_restart_policy_overrides_its_pods),
        cmocka_unit_test(an_update_moves_a_pod_between_indexes),
        cmocka_unit_test(an_owner_chain_holds_only_by_uid_kind_and_namespace),
        cmocka_unit_test(a_sweep_removes_only_what_its_own_list_left_out),
        cmocka_unit_test(a_reused_name_finds_the_new_object),
        cmocka_unit_test(an_unreadable_body_is_damage_until_it_is_mended),
        cmocka_unit_test(unreadable_metadata_is_damage_too),
        cmocka_unit_test(an_object_without_identity_is_refused),
        cmocka_unit_test(a_nul_cannot_forge_a_label_or_cut_a_value),
        cmocka_unit_test(only_a_troubled_pod_has_detail),
        cmocka_unit_test(the_template_hash_covers_fields_that_are_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
