#include "control/check.h"

#include "base/text.h"
#include "control/handlers.h"

#define OLDEST_MINOR 25

static const Probe *const probes[] = {
    &probe_host,   &probe_servers, &probe_clock,      &probe_identity, &probe_view,
    &probe_rights, &probe_fence,   &probe_prometheus, &probe_notify,
};

void add_finding(Inspection *inspection, const char *cluster, const char *topic, Grade grade, const char *format, ...) {
    static const char *const grades[] = { [GRADE_OK] = "ok", [GRADE_WARNING] = "warning", [GRADE_PROBLEM] = "problem" };
    CLEANUP_FREE char *message = FORMATTED(format);

    /* Kept by cluster, so that the order in which they answer does not show. */
    json_object *finding = json_append(json_get_array(inspection->findings, or_else(cluster, "")), json_new_object());
    json_set_string(finding, "cluster", cluster);
    json_set_string(finding, "check", topic);
    json_set_string(finding, "result", grades[grade]);
    json_set_string(finding, "message", message);
}

void inspection_hold(Inspection *inspection) {
    inspection->open++;
}

void inspection_release(Inspection *inspection) {
    if (--inspection->open > 0)
        return;

    json_object *findings = json_new_array(), *finding = NULL;
    bool ok = true;
    json_object_object_foreach(inspection->findings, cluster, list) {
        (void)cluster;
        JSON_FOREACH(finding, list) {
            ok &= !streq(json_get_string(finding, "result"), "problem");
            json_append(findings, json_object_get(finding));
        }
    }
    json_object *answer = json_new_object();
    json_set_bool(answer, "ok", ok);
    json_set_bool(answer, "daemon", inspection->call->fleet->mode == &mode_daemon);
    json_set(answer, "findings", findings);
    call_answer(inspection->call, answer);
}

static void errand_free(void *pointer) {
    Errand *errand = pointer;
    kube_cancel(errand->request);
    survey_free(errand->survey);
    post_cancel(errand->post);
    usage_request_cancel(errand->question);
    free(errand->name);
    free(errand);
}

Errand *errand_begin(Inspection *inspection, const char *name) {
    Errand *errand = call_defer(inspection->call, errand_free, NEW(Errand));
    *errand = (Errand){ inspection, xstrdup(name) };
    inspection_hold(inspection);
    return errand;
}

void errand_end(Errand *errand) {
    /* The other kinds of request free themselves. */
    survey_free(errand->survey);
    *errand = (Errand){ errand->inspection, errand->name };
    inspection_release(errand->inspection);
}

static bool judge_greeting(const Errand *greeting, const KubeReply *reply) {
    CLEANUP_JSON json_object *json = NULL;
    if (!reply->error)
        (void)json_parse(reply->body, reply->size, &json, NULL);
    const char *version = json_get_string(json, "gitVersion"), *server = or_else(kube_server(greeting->client), "");
    const char *minor = startswith(version, "v1.");

    if (reply->error)
        add_finding(greeting->inspection, greeting->name, "connection", GRADE_PROBLEM, "%s", reply->error);
    else if (!version)
        add_finding(greeting->inspection, greeting->name, "connection", GRADE_PROBLEM,
                    "what answers at %s is no API server", server);
    else if (minor && strtol(minor, NULL, 10) < OLDEST_MINOR)
        add_finding(greeting->inspection, greeting->name, "connection", GRADE_WARNING,
                    "%s runs Kubernetes %s, and reapd supports 1.%d and later", server, version, OLDEST_MINOR);
    else
        add_finding(greeting->inspection, greeting->name, "connection", GRADE_OK, "%s runs Kubernetes %s", server,
                    version);
    return version;
}

static void on_greeted(void *userdata, const KubeReply *reply) {
    Errand *greeting = userdata;
    Inspection *inspection = greeting->inspection;
    const Cluster *cluster = fleet_find(inspection->call->fleet, greeting->name);

    bool reachable = judge_greeting(greeting, reply);
    if (cluster)
        check_credentials(inspection, cluster, reachable);
    ARRAY_FOREACH(probe, probes, ELEMENTSOF(probes))
        if (cluster && reachable && (*probe)->of_reachable_cluster)
            (*probe)->of_reachable_cluster(inspection, cluster);
    errand_end(greeting);
}

/* With a new client, so that the kubeconfig is read, and its plugin run, as after a restart. */
static void inspect_cluster(Inspection *inspection, const Cluster *cluster) {
    json_set(inspection->findings, cluster->name, json_new_array());
    KubeClient *client = call_client(inspection->call, cluster->config);
    Errand *greeting = errand_begin(inspection, cluster->name);
    greeting->client = client;
    greeting->request =
        kube_request(client, &(KubeRequest){ "GET", "/version", .done = on_greeted, .userdata = greeting });

    ARRAY_FOREACH(probe, probes, ELEMENTSOF(probes))
        if ((*probe)->of_cluster)
            (*probe)->of_cluster(inspection, cluster);
}

void handle_check(Call *call) {
    const char *named = json_get_string(call->request, "cluster");
    if (named && !call_cluster(call, named))
        return;

    Inspection *inspection = call_defer(call, free, NEW(Inspection));
    *inspection = (Inspection){ call, call_keep(call, json_new_object()), call_keep(call, json_new_object()), 1 };
    json_set(inspection->findings, "", json_new_array());

    ARRAY_FOREACH(probe, probes, ELEMENTSOF(probes))
        if ((*probe)->of_host)
            (*probe)->of_host(inspection);
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters)
        if (!named || streq(named, (*cluster)->name))
            inspect_cluster(inspection, *cluster);
    inspection_release(inspection);
}
