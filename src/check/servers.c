/* Checks each of a cluster's API servers by itself, since failing over hides one that is down until it is needed. */
#include "base/text.h"
#include "check/check.h"

#define TOPIC "servers"

/* NULL, or the server that answered first, if that showed another UID. */
static const char *disagreeing_server(const CheckScope *check, const char *uid) {
    json_object *shared = check->findings->shared;
    CLEANUP_FREE char *key = xasprintf("servers %s", check->cluster);
    json_object *first = json_get_object(shared, key);
    if (first)
        return streq(json_get_string(first, "uid"), uid) ? NULL : json_get_string(first, "server");

    first = json_set(shared, key, json_new_object());
    json_set_string(first, "uid", uid);
    json_set_string(first, "server", kube_server(check->client));
    return NULL;
}

static void on_read(void *userdata, const KubeReply *reply, json_object *namespace) {
    const CheckScope *check = userdata;
    const char *server = or_else(kube_server(check->client), "a server"), *uid = json_get_metadata(namespace, "uid");
    bool answers = uid || reply->gone;
    const char *other = answers ? disagreeing_server(check, uid) : NULL;
    if (!answers)
        add_finding(check, TOPIC, GRADE_WARNING, "reapd could not fail over to %s: %s", server,
                    or_else(reply->error, "what answers there is no API server"));
    else if (other)
        add_finding(check, TOPIC, GRADE_PROBLEM,
                    "%s and %s belong to different clusters; correct Server in [Cluster %s]", other, server,
                    check->cluster);
    else
        add_finding(check, TOPIC, GRADE_OK, "%s answers", server);
}

static void release_client(void *client) {
    kube_client_free(client);
}

/* It asks for a namespace, as that takes the credentials and shows which cluster it is. A NULL SERVER is the
 * kubeconfig's. */
static void try_server(CheckScope *check, const ClusterConfig *config, const char *server) {
    const KubeOptions options = { config->name, config->kubeconfig, config->context, .server = server };
    CheckScope *alone = CALL_NEW(check->call, CheckScope);
    *alone = *check;
    alone->client = call_defer(check->call, release_client, kube_client_new(&options));
    CLEANUP_FREE char *path = kube_path(KIND_NAMESPACE, NULL, identity_namespaces(config->namespaces)[0]);
    check_request(alone, (KubeRequest){ .path = path, .userdata = alone }, on_read);
}

void check_servers(CheckScope *check, const Cluster *cluster) {
    if (cluster->config->servers)
        try_server(check, cluster->config, NULL);
    STRV_FOREACH(server, cluster->config->servers)
        try_server(check, cluster->config, *server);
}
