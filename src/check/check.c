/* The order of the checks, and those of a cluster's connection. */
#include "check/check.h"

#include "base/text.h"
#include "monitor/health.h"

#define OLDEST_MINOR 25

static void check_credentials(const CheckScope *check, const Cluster *cluster, bool reachable) {
    Cluster anew = *cluster;
    anew.client = check->client;
    CLEANUP_FREE char *warning = credential_warning(&anew);
    Usec expiry = kube_credential_expiry(check->client);

    if (warning)
        add_finding(check, "credentials", GRADE_PROBLEM, "%s", warning);
    else if (reachable && expiry != NEVER)
        add_finding(check, "credentials", GRADE_OK, "they last until %s", format_time(expiry).text);
    else if (reachable)
        add_finding(check, "credentials", GRADE_OK, "they have no end that reapd must prepare for");
}

static void check_clock(const CheckScope *check) {
    Usec skew = kube_clock_skew(check->client);
    if (!kube_now(check->client))
        add_finding(check, "clock", GRADE_PROBLEM,
                    "the API server's replies have no Date header, and thresholds go by it");
    else if (llabs(skew) > NOTABLE_SKEW)
        add_finding(check, "clock", GRADE_PROBLEM,
                    "this host's clock is %s %s the API server's. Thresholds go by the server's, and records and "
                    "pauses by this host's",
                    format_duration(llabs(skew)).text, skew > 0 ? "ahead of" : "behind");
    else
        add_finding(check, "clock", GRADE_OK, "within %s of the API server's",
                    format_duration(MAX(llabs(skew) + SECOND, 2 * SECOND) / SECOND * SECOND).text);
}

static void on_policies_listed(void *check, const KubeReply *reply, UNUSED json_object *list) {
    if (reply->status == 404)
        add_finding(check, "policies", GRADE_PROBLEM,
                    "CrashLoopPolicies=yes, but the cluster lacks their CustomResourceDefinition");
}

static void check_view(CheckScope *check, const Cluster *cluster) {
    CLEANUP(health_done) Health health = cluster_connection(cluster);
    if (check->call->fleet->mode->watches && health.error)
        add_finding(check, "view", GRADE_PROBLEM, "it is not current: %s", health.error);
    if (cluster->config->crash_loop_policies)
        check_request(check, (KubeRequest){ .path = POLICY_COLLECTION "?limit=1", .userdata = check },
                      on_policies_listed);
    else if (cluster->n_policies == 0)
        add_finding(check, "policies", GRADE_WARNING, "no rule applies to this cluster");
}

static void on_version(void *userdata, const KubeReply *reply, json_object *json) {
    CheckScope *check = userdata;
    const char *version = json_get_string(json, "gitVersion"), *server = or_else(kube_server(check->client), "");
    const char *minor = startswith(version, "v1.");
    if (reply->error)
        add_finding(check, "connection", GRADE_PROBLEM, "%s", reply->error);
    else if (!version)
        add_finding(check, "connection", GRADE_PROBLEM, "what answers at %s is no API server", server);
    else if (minor && strtol(minor, NULL, 10) < OLDEST_MINOR)
        add_finding(check, "connection", GRADE_WARNING, "%s runs Kubernetes %s, and reapd supports 1.%d and later",
                    server, version, OLDEST_MINOR);
    else
        add_finding(check, "connection", GRADE_OK, "%s runs Kubernetes %s", server, version);

    const Cluster *cluster = fleet_find(check->call->fleet, check->cluster);
    if (cluster)
        check_credentials(check, cluster, version);
    if (!cluster || !version)
        return;
    check_servers(check, cluster);
    check_clock(check);
    check_identity(check, cluster);
    check_view(check, cluster);
    check_permissions(check, cluster);
    check_confinement(check, cluster);
    check_fence(check, cluster);
}

static CheckScope *check_new(Call *call, const char *cluster) {
    CheckScope *check = CALL_NEW(call, CheckScope);
    *check = (CheckScope){ call, call->state, call_copy(call, cluster) };
    json_set(check->findings->by_cluster, or_else(cluster, ""), json_new_array());
    return check;
}

void handle_check(Call *call) {
    const char *named = json_get_string(call->request, "cluster");
    if (named && !call_cluster(call, named))
        return;

    Findings *findings = call->state = CALL_NEW(call, Findings);
    *findings = (Findings){ call_keep(call, json_new_object()), call_keep(call, json_new_object()), 1 };
    CheckScope *host = check_new(call, NULL);
    check_host(host);

    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters) {
        if (named && !streq(named, (*cluster)->name))
            continue;
        /* With a new client, so that the kubeconfig is read, and its plugin run, as after a restart. */
        CheckScope *check = check_new(call, (*cluster)->name);
        check->client = call_client(call, (*cluster)->config);
        check_request(check, (KubeRequest){ .path = "/version", .userdata = check }, on_version);
        check_prometheus(check, *cluster);
    }
    check_release(host);
}
