#include "crd/objects.h"

#include <errno.h>

#include "base/text.h"
#include "config/crd.h"

static void policy_object_free(void *item) {
    PolicyObject *object = item;
    policy_done(&object->policy);
    json_object_put(object->spec);
    json_object_put(object->annotations);
    json_object_put(object->status);
    json_object_put(object->sent);
    free(object->uid);
    free(object->name);
    free(object->version);
    free(object->invalid);
    free(object->written_over);
    free(object->refusal);
    free(object);
}

/* Returns whether it changed. */
static bool replace(json_object **kept, json_object *parent, const char *key) {
    CLEANUP_JSON json_object *old = *kept;
    *kept = json_object_get(json_object_object_get(parent, key));
    return !json_object_equal(old, *kept);
}

static void interpret(PolicyObjects *policies, PolicyObject *object, json_object *json) {
    policy_done(&object->policy);
    object->policy = (Policy){ 0 };
    free(MOVE(object->invalid));

    if (policy_from_crd(json, &object->policy, &object->invalid) < 0 && policies->mode->watches)
        log_about(LOG_WARNING, policies->cluster->name, "the CrashLoopPolicy %s does nothing: %s", object->name,
                  object->invalid);
    member_update_policies(policies->cluster);
}

static void forget(PolicyObjects *policies, const char *uid) {
    PolicyObject *object = set_remove(&policies->objects, uid);
    if (!object)
        return;
    member_update_policies(policies->cluster);
    policy_object_free(object);
}

static int on_remove(void *userdata, const RawObject *raw) {
    const char *uid = json_get_string(json_get_object(raw->json, "metadata"), "uid");
    if (isempty(uid))
        return -EBADMSG;
    forget(userdata, uid);
    return 0;
}

static int on_put(void *userdata, const RawObject *raw) {
    PolicyObjects *policies = userdata;
    json_object *metadata = json_get_object(raw->json, "metadata");
    const char *uid = json_get_string(metadata, "uid"), *name = json_get_string(metadata, "name");
    const char *version = json_get_string(metadata, "resourceVersion");
    if (isempty(uid) || isempty(name) || isempty(version))
        return -EBADMSG;
    /* Whoever deleted it wants it to stop, whatever finalizer keeps it. */
    if (json_get_string(metadata, "deletionTimestamp"))
        return on_remove(policies, raw);

    PolicyObject *object = set_get(&policies->objects, uid);
    bool changed = !object;
    if (!object) {
        object = NEW(PolicyObject);
        *object = (PolicyObject){ .uid = xstrdup(uid), .name = xstrdup(name) };
        set_put(&policies->objects, object);
    }
    object->listed = true;
    object->generation = json_get_integer(metadata, "generation", 0);
    text_set(&object->version, version);
    replace(&object->status, raw->json, "status");
    changed |= replace(&object->spec, raw->json, "spec");
    changed |= replace(&object->annotations, metadata, "annotations");
    if (changed)
        interpret(policies, object, raw->json);
    policy_writer_wake(&policies->source);
    return 0;
}

/* The watch may have brought an edit or a deletion while the answer to a read was on its way. */
static bool is_outdated(const PolicyObjects *policies, const char *uid, json_object *object) {
    const PolicyObject *known = set_get(&policies->objects, json_get_metadata(object, "uid"));
    return known ? version_is_older(json_get_metadata(object, "resourceVersion"), known->version)
                 : !set_get(&policies->objects, uid);
}

static int correct(PolicySource *source, const char *uid, json_object *object) {
    PolicyObjects *policies = CONTAINER_OF(source, PolicyObjects, source);
    int r = object && !is_outdated(policies, uid, object) ? on_put(policies, &(RawObject){ .json = object }) : 0;
    if (r >= 0 && !streq(uid, json_get_string(json_get_object(object, "metadata"), "uid")))
        forget(policies, uid);
    return r;
}

static void on_list_begin(void *userdata) {
    PolicyObjects *policies = userdata;
    PolicyObject *object;
    SET_FOREACH(object, &policies->objects)
        object->listed = false;
}

static void on_list_end(void *userdata) {
    PolicyObjects *policies = userdata;
    const PolicyObject *object;
    SET_FOREACH(object, &policies->objects)
        if (!object->listed)
            forget(policies, object->uid);
    policy_writer_forget_counts(policies);
}

static void on_state_changed(void *userdata) {
    PolicyObjects *policies = userdata;
    bool absent = reflector_state(policies->reflector).status == 404;

    if (absent && !policies->absent && policies->mode->watches)
        log_about(LOG_NOTICE, policies->cluster->name, "there is no CrashLoopPolicy resource, and so no such policy");
    policies->absent = absent;
    policies->source.settled = true;
    member_update_policies(policies->cluster);
}

static void follow(PolicyObjects *policies) {
    const ReflectorOptions options = {
        .path = POLICY_COLLECTION,
        .json = true,
        .once = !policies->mode->watches,
        .list_begin = on_list_begin,
        .put = on_put,
        .remove = on_remove,
        .list_end = on_list_end,
        .changed = on_state_changed,
        .userdata = policies,
    };
    policies->reflector = reflector_new(policies->cluster->client, &options);
}

static ReflectorState source_state(const PolicySource *source) {
    const PolicyObjects *policies = CONTAINER_OF(source, PolicyObjects, source);
    if (policies->absent)
        return (ReflectorState){ .settled = true, .fresh = true, .fresh_at = clock_boot() };
    return policies->reflector ? reflector_state(policies->reflector) : (ReflectorState){ 0 };
}

static void policies_free(void *state) {
    PolicyObjects *policies = state;
    policies->cluster->policy_source = NULL;
    policy_writer_done(&policies->writer);
    reflector_free(policies->reflector);
    set_done(&policies->objects, policy_object_free);
    free(policies);
}

static void configure(Cluster *cluster, void **state) {
    if (*state && !cluster->config->crash_loop_policies)
        policies_free(MOVE(*state));
    if (*state || !cluster->config->crash_loop_policies)
        return;

    PolicyObjects *policies = NEW(PolicyObjects);
    *policies = (PolicyObjects){
        .source = { .state = source_state,
                    .judged = policy_writer_wake,
                    .correct = correct,
                    .stopped = policy_writer_count },
        .cluster = cluster,
        .mode = member_of(cluster)->fleet->mode,
        .objects.key = SET_BY_STRING,
    };
    cluster->policy_source = &policies->source;
    *state = policies;
    if (policies->mode->automatic)
        follow(policies);
}

/* reapctl reads the policies only if it reads the cluster. */
static void review(void *state) {
    PolicyObjects *policies = state;
    if (!policies->reflector && feed_kinds(policies->cluster->feed))
        follow(policies);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const Policy *const *)a)->name, (*(const Policy *const *)b)->name);
}

static void add_policies(void *state) {
    const PolicyObjects *policies = state;
    Cluster *cluster = policies->cluster;
    size_t first = cluster->n_policies;

    const PolicyObject *object;
    SET_FOREACH(object, &policies->objects)
        if (!object->invalid && !policies->absent)
            *APPEND(cluster->policies, cluster->n_policies) = &object->policy;
    if (cluster->n_policies > first)
        qsort(cluster->policies + first, cluster->n_policies - first, sizeof(const Policy *), compare_names);
}

char **invalid_policy_names(const Cluster *cluster) {
    if (!cluster->policy_source || CONTAINER_OF(cluster->policy_source, PolicyObjects, source)->absent)
        return NULL;

    char **names = NULL;
    const PolicyObject *object;
    SET_FOREACH(object, &CONTAINER_OF(cluster->policy_source, PolicyObjects, source)->objects)
        if (object->invalid)
            strv_add(&names, object->name);
    return names;
}

static void warn(const void *state, char ***warnings) {
    const PolicyObjects *policies = state;
    if (policies->absent)
        strv_addf(warnings, "the CrashLoopPolicy resource is not installed. To do so: kubectl apply -f %s",
                  PKGDATADIR "/crashlooppolicy-crd.yaml");

    const PolicyObject *object;
    SET_FOREACH(object, &policies->objects) {
        if (object->invalid)
            strv_addf(warnings, "the CrashLoopPolicy %s does nothing: %s", object->name, object->invalid);
        if (object->refusal)
            strv_addf(warnings, "cannot write the status of the CrashLoopPolicy %s: %s", object->name, object->refusal);
    }
}

static void stop(void *state) {
    PolicyWriter *writer = &((PolicyObjects *)state)->writer;
    writer->stopped = true;
    timer_done(&writer->timer);
}

static bool idle(const void *state) {
    const PolicyWriter *writer = &((const PolicyObjects *)state)->writer;
    return !writer->call && !timer_pending(&writer->timer);
}

const ClusterPart part_policy_objects = {
    .configure = configure,
    .add_policies = add_policies,
    .review = review,
    .warn = warn,
    .stop = stop,
    .idle = idle,
    .free = policies_free,
};
