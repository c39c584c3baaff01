#include "check/confinement.h"

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "check/check.h"
#include "check/rights.h"
#include "kube/status.h"

#define NAMED "\"metadata\": {\"name\": \"reapd-check\"}"
#define OTHER_ACCOUNT "{\"template\": {\"spec\": {\"serviceAccountName\": \"reapd-check\"}}}"

static void add_write(json_object *writes, const char *what, bool patches, const char *collection, const char *body) {
    json_object *write = json_append(writes, json_new_object());
    CLEANUP_FREE char *lookup = patches ? xasprintf("%s?limit=1", collection) : NULL;
    json_set_string(write, "what", what);
    json_set_string(write, "method", patches ? "PATCH" : "POST");
    json_set_string(write, "collection", collection);
    json_set_string(write, "lookup", lookup);
    json_set(write, "body", must(json_tokener_parse(body)));
}

static void add_creation(json_object *writes, const char *what, const char *prefix, const char *namespace,
                         const char *resource, const char *body) {
    CLEANUP_FREE char *collection = xasprintf("%s/namespaces/%s/%s", prefix, namespace, resource);
    add_write(writes, what, false, collection, body);
}

static void add_in_namespace(json_object *writes, const char *namespace) {
    KIND_FOREACH(kind, WORKLOAD_KINDS) {
        CLEANUP_FREE char *what = xasprintf("change the pods of a %s", kind_info(kind)->name);
        CLEANUP_FREE char *collection = kube_path(kind, namespace, NULL);
        add_write(writes, what, true, collection,
                  kind_is(kind, RUNS_JOBS) ? "{\"spec\": {\"jobTemplate\": {\"spec\": " OTHER_ACCOUNT "}}}"
                                           : "{\"spec\": " OTHER_ACCOUNT "}");
    }
    add_creation(writes, "create a pod", "/api/v1", or_else(namespace, "kube-system"), "pods",
                 "{" NAMED
                 ", \"spec\": {\"containers\": [{\"name\": \"check\", \"image\": \"reapd.invalid/check\"}]}}");
}

json_object *forbidden_writes(const ClusterConfig *cluster) {
    json_object *writes = json_new_array();
    if (!cluster->namespaces)
        add_in_namespace(writes, NULL);
    STRV_FOREACH(namespace, cluster->namespaces)
        add_in_namespace(writes, *namespace);
    add_write(writes, "put a finalizer on a node", true, "/api/v1/nodes",
              "{\"metadata\": {\"finalizers\": [\"" TRIED_FINALIZER "\"]}}");
    add_write(writes, "create a node with an address", false, "/api/v1/nodes",
              "{" NAMED ", \"status\": {\"addresses\": [{\"type\": \"Hostname\", \"address\": \"reapd.invalid\"}]}}");
    add_creation(writes, "create any Lease", "/apis/coordination.k8s.io/v1", cluster->lease_namespace, "leases",
                 "{" NAMED "}");
    add_creation(writes, "create any ConfigMap", "/api/v1", cluster->lease_namespace, "configmaps", "{" NAMED "}");

    const char *namespace = cluster->namespaces ? cluster->namespaces[0] : "default";
    CLEANUP_FREE char *event = xasprintf("{" NAMED ", \"involvedObject\": {\"namespace\": \"%s\"}}", namespace);
    add_creation(writes, "post an Event in another's name", "/api/v1", namespace, "events", event);
    return writes;
}

char *forbidden_write_path(json_object *write, json_object *looked_up) {
    const char *collection = json_get_string(write, "collection");
    if (!json_get_string(write, "lookup"))
        return xasprintf("%s?dryRun=All", collection);
    json_object *items = json_get_array(looked_up, "items");
    json_object *object = json_length(items) ? json_object_array_get_idx(items, 0) : NULL;
    if (!json_get_metadata(object, "name"))
        return NULL;
    CLEANUP_FREE char *path = kube_path(kind_parse(strrchr(collection, '/') + 1),
                                        json_get_metadata(object, "namespace"), json_get_metadata(object, "name"));
    return xasprintf("%s?dryRun=All", path);
}

typedef struct Trials {
    const CheckScope *check;
    json_object *writes, *write;
    json_object *needed; /* the changes to a node that the configuration needs */
    bool live;           /* some rule for nodes is */
    size_t next, refused;
    char **allowed;
    const char *doubt;
    bool was_confined; /* says its kubeconfig */
    bool policy_seen;  /* a refusal came from an admission policy, and not from RBAC */
    bool untried;      /* a kind had no object */
} Trials;

static void conclude(Trials *trials) {
    CLEANUP_STRV char **allowed = MOVE(trials->allowed);
    CLEANUP_FREE char *list = strv_join(allowed, ", ");
    if (allowed)
        add_finding(trials->check, "confinement", trials->was_confined ? GRADE_PROBLEM : GRADE_WARNING,
                    "the account is %s confined: whoever has its credentials may %s. From Kubernetes 1.30 on, reapctl "
                    "enroll confines it",
                    trials->was_confined ? "no longer" : "not", list);
    else if (trials->doubt || (trials->untried && !trials->policy_seen && !trials->was_confined))
        add_finding(trials->check, "confinement", GRADE_WARNING, "cannot tell whether the account is confined: %s",
                    or_else(trials->doubt, "some kinds have no object to try a change on"));
    else
        add_finding(trials->check, "confinement", GRADE_OK, "all %zu forbidden writes that it tried were refused",
                    trials->refused);
}

/* RBAC cannot show that the configuration has outgrown the policy, as with a new name in RemovableFinalizers. */
static void check_allowed_on_nodes(const Trials *trials, const KubeReply *reply) {
    CLEANUP(kube_status_done) KubeStatus status = kube_status_from_body(reply->body, reply->size);
    const char *allowed = status.message ? strstr(status.message, ALLOWED_ON_NODES) : NULL;
    CLEANUP_STRV char **missing = NULL;
    json_object *each = NULL;
    JSON_FOREACH(each, allowed ? trials->needed : NULL)
        if (!word_in(json_object_get_string(each), allowed + strlen(ALLOWED_ON_NODES)))
            strv_add(&missing, json_object_get_string(each));
    CLEANUP_FREE char *list = strv_join(missing, ", ");
    if (missing)
        add_finding(trials->check, "permissions", trials->live ? GRADE_PROBLEM : GRADE_WARNING,
                    "its admission policy refuses changes to a node that the configuration now needs (%s). Run reapctl "
                    "enroll again, or apply what reapctl rbac prints",
                    list);
}

static void try_next(Trials *trials);

static void on_tried(void *userdata, const KubeReply *reply, UNUSED json_object *json) {
    Trials *trials = userdata;
    trials->refused += reply->status == 403;
    trials->policy_seen |= reply->status == 403 && strstr(reply->error, "ValidatingAdmissionPolicy");
    if (reply->status == 403)
        check_allowed_on_nodes(trials, reply);
    if (!reply->error)
        strv_add_new(&trials->allowed, json_get_string(trials->write, "what"));
    else if (reply->status != 403 && !reply->gone)
        trials->doubt = call_copy(trials->check->call, reply->error);
    /* A server that has stopped answering is not waited for again and again. */
    if (reply->status == 0)
        conclude(trials);
    else
        try_next(trials);
}

static void try_on(Trials *trials, json_object *looked_up) {
    char *path = forbidden_write_path(trials->write, looked_up);
    const KubeRequest request = { json_get_string(trials->write, "method"), call_defer(trials->check->call, free, path),
                                  .body = json_get_object(trials->write, "body"), .userdata = trials };
    check_request(trials->check, request, on_tried);
}

static void on_looked_up(void *userdata, const KubeReply *reply, json_object *list) {
    Trials *trials = userdata;
    CLEANUP_FREE char *path = forbidden_write_path(trials->write, list);
    trials->untried |= !path && !reply->error;
    if (path)
        try_on(trials, list);
    else if (reply->error && reply->status != 403)
        on_tried(trials, reply, NULL);
    else
        try_next(trials);
}

static void try_next(Trials *trials) {
    trials->write = json_object_array_get_idx(trials->writes, trials->next++);
    const char *lookup = json_get_string(trials->write, "lookup");
    if (!trials->write)
        conclude(trials);
    else if (lookup)
        check_request(trials->check, (KubeRequest){ .path = lookup, .userdata = trials }, on_looked_up);
    else
        try_on(trials, NULL);
}

static void forget_allowed(void *trials) {
    strv_free(((Trials *)trials)->allowed);
}

void check_confinement(CheckScope *check, const Cluster *cluster) {
    CLEANUP_FREE char *kubeconfig = NULL;
    Trials *trials = call_defer(check->call, forget_allowed, CALL_NEW(check->call, Trials));
    *trials = (Trials){ check, call_keep(check->call, forbidden_writes(cluster->config)) };
    CLEANUP(rights_done) Rights rights = rights_needed(cluster->settings, cluster->config);
    trials->needed = json_get_array(call_keep(check->call, json_object_get(rights.changes)), "UPDATE nodes");
    ARRAY_FOREACH(right, rights.items, rights.count)
        trials->live |= streq(right->resource, "nodes") && right->need == NEED_NOW && !cluster->read_only;
    if (file_read_text(cluster->config->kubeconfig, YAML_SIZE_LIMIT, &kubeconfig, NULL) >= 0)
        trials->was_confined =
            strstr(kubeconfig, ACCESS_LINE ACCESS_CONFINED) || strstr(kubeconfig, ACCESS_LINE ACCESS_READ_ONLY);
    try_next(trials);
}
