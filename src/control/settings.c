/* reload and accept: changes to what the daemon takes its clusters and rules to be. */
#include "base/text.h"
#include "control/handlers.h"

void handle_reload(Call *call) {
    CLEANUP_FREE char *error = NULL;
    if (fleet_reload(call->fleet, call->actor, &error) < 0) {
        call_fail(call, EXIT_BAD_CONFIG, "%s", error);
        call_hint(call, "Reload refused; reapd keeps running with its previous settings.");
        return;
    }
    json_object *answer = json_new_object();
    json_set_integer(answer, "clusters", (int64_t)call->fleet->n_clusters);
    json_set(answer, "warnings", json_new_strv(call->fleet->config->warnings));
    call_answer(call, answer);
}

static void accept_cluster(Call *call, Cluster *cluster) {
    CLEANUP_FREE char *error = NULL, *mismatch = cluster_mismatch(cluster, cluster->view);
    const char *stale = cluster_stale(cluster, BIT(KIND_NAMESPACE), NULL);
    if (stale || (mismatch && fleet_accept(cluster, call->actor, &error) < 0)) {
        call_fail(call, EXIT_FAILURE, "%s: %s", cluster->name, or_else(error, stale));
        return;
    }
    json_object *answer = json_new_object();
    json_set_string(answer, "cluster", cluster->name);
    json_set_bool(answer, "changed", mismatch);
    call_answer(call, answer);
}

void handle_accept(Call *call) {
    call_await_view(call, json_get_string(call->request, "cluster"), accept_cluster);
}
