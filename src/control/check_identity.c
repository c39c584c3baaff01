/* check: that a name points to the cluster that it did before, and that no other name points there too. */
#include "base/text.h"
#include "cluster/names.h"
#include "control/check.h"

/* Another name that watches one of the same namespaces, as far as this check or else the history has shown. */
static const char *find_twin(Inspection *inspection, const Cluster *cluster, const View *fresh) {
    const char *twin = NULL;
    const Object *namespace = NULL;
    SET_FOREACH(namespace, view_all(fresh, KIND_NAMESPACE)) {
        CLEANUP_FREE char *key = xasprintf("namespace %s", format_uid(namespace->uid).text);
        if (json_get_string(inspection->shared, key))
            twin = json_get_string(inspection->shared, key);
        else
            json_set_string(inspection->shared, key, cluster->name);
    }

    const Fleet *fleet = inspection->call->fleet;
    if (json_get_string(inspection->call->request, "cluster"))
        ARRAY_FOREACH(other, fleet->clusters, fleet->n_clusters)
            if (names_overlap(cluster, fresh, *other))
                twin = (*other)->name;
    return twin;
}

static void judge_identity(Inspection *inspection, const Cluster *cluster, const View *fresh) {
    CLEANUP_FREE char *mismatch = cluster_mismatch(cluster, fresh);
    const char *twin = find_twin(inspection, cluster, fresh);
    if (mismatch)
        add_finding(inspection, cluster->name, "identity", GRADE_PROBLEM, "%s", mismatch);
    else if (twin)
        add_finding(inspection, cluster->name, "identity", GRADE_PROBLEM,
                    "%s and %s are two names for one cluster; remove one", twin, cluster->name);
    else
        add_finding(inspection, cluster->name, "identity", GRADE_OK, "it agrees with the history, and has one name");

    STRV_FOREACH(name, cluster->config->namespaces)
        if (!view_find(fresh, KIND_NAMESPACE, NULL, *name))
            add_finding(inspection, cluster->name, "identity", GRADE_WARNING,
                        "Namespaces lists %s, which does not exist", *name);
}

static void on_read(void *userdata, const View *fresh, const char *error) {
    Errand *reading = userdata;
    const Cluster *cluster = fleet_find(reading->inspection->call->fleet, reading->name);
    if (error)
        add_finding(reading->inspection, reading->name, "identity", GRADE_PROBLEM,
                    "cannot tell which cluster it is: %s", error);
    else if (cluster)
        judge_identity(reading->inspection, cluster, fresh);
    errand_end(reading);
}

static void read_identity(Inspection *inspection, const Cluster *cluster) {
    KubeClient *client = call_client(inspection->call, cluster->config);
    Errand *reading = errand_begin(inspection, cluster->name);
    reading->survey = survey_new(client, on_read, reading);
    STRV_FOREACH(name, identity_namespaces(cluster->config->namespaces))
        survey_get(reading->survey, KIND_NAMESPACE, NULL, *name);
}

const Probe probe_identity = { .of_reachable_cluster = read_identity };
