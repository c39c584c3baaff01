/* Checks that a name points to the cluster that it did before, and that no other name points there too. */
#include "base/text.h"
#include "check/check.h"
#include "cluster/names.h"

/* Another name that watches one of the same namespaces, as far as this check or else the history has shown. */
static const char *find_other_name(CheckScope *check, const Cluster *cluster, const View *fresh) {
    const char *other_name = NULL;
    const Object *namespace = NULL;
    SET_FOREACH(namespace, view_all(fresh, KIND_NAMESPACE)) {
        CLEANUP_FREE char *key = xasprintf("namespace %s", format_uid(namespace->uid).text);
        if (json_get_string(check->findings->shared, key))
            other_name = json_get_string(check->findings->shared, key);
        else
            json_set_string(check->findings->shared, key, cluster->name);
    }

    const Fleet *fleet = check->call->fleet;
    if (json_get_string(check->call->request, "cluster"))
        ARRAY_FOREACH(other, fleet->clusters, fleet->n_clusters)
            if (names_overlap(cluster, fresh, *other))
                other_name = (*other)->name;
    return other_name;
}

static void judge_identity(CheckScope *check, const Cluster *cluster, const View *fresh) {
    CLEANUP_FREE char *mismatch = cluster_mismatch(cluster, fresh);
    const char *other_name = find_other_name(check, cluster, fresh);
    if (mismatch)
        add_finding(check, "identity", GRADE_PROBLEM, "%s", mismatch);
    else if (other_name)
        add_finding(check, "identity", GRADE_PROBLEM, "%s and %s are two names for one cluster; remove one", other_name,
                    cluster->name);
    else
        add_finding(check, "identity", GRADE_OK, "it agrees with the history, and has one name");

    STRV_FOREACH(name, cluster->config->namespaces)
        if (!view_find(fresh, KIND_NAMESPACE, NULL, *name))
            add_finding(check, "identity", GRADE_WARNING, "Namespaces lists %s, which does not exist", *name);
}

static void on_read(void *userdata, const View *fresh, const char *error) {
    CheckScope *check = userdata;
    const Cluster *cluster = fleet_find(check->call->fleet, check->cluster);
    if (error)
        add_finding(check, "identity", GRADE_PROBLEM, "cannot tell which cluster it is: %s", error);
    else if (cluster)
        judge_identity(check, cluster, fresh);
    check_release(check);
}

void check_identity(CheckScope *check, const Cluster *cluster) {
    Fetch *fetch = call_fetch(check->call, cluster->config, on_read, check);
    STRV_FOREACH(name, identity_namespaces(cluster->config->namespaces))
        fetch_get(fetch, KIND_NAMESPACE, NULL, *name);
    check_hold(check);
}
