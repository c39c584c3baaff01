/* check: what permissions alone do not show: a view that is not current, and a missing CrashLoopPolicy resource. */
#include "base/text.h"
#include "control/check.h"
#include "crd/objects.h"
#include "monitor/health.h"

static void on_listed(void *userdata, const KubeReply *reply) {
    Errand *look = userdata;
    if (reply->status == 404)
        add_finding(look->inspection, look->name, "policies", GRADE_PROBLEM,
                    "CrashLoopPolicies=yes, but the cluster lacks their CustomResourceDefinition");
    errand_end(look);
}

static void look_for_policies(Inspection *inspection, const Cluster *cluster) {
    KubeClient *client = call_client(inspection->call, cluster->config);
    Errand *look = errand_begin(inspection, cluster->name);
    const KubeRequest request = { "GET", POLICY_COLLECTION "?limit=1", .done = on_listed, .userdata = look };
    look->request = kube_request(client, &request);
}

static void check_view(Inspection *inspection, const Cluster *cluster) {
    CLEANUP(health_done) Health health = cluster_connection(cluster);
    if (member_of(cluster)->fleet->mode == &mode_daemon && health.error)
        add_finding(inspection, cluster->name, "view", GRADE_PROBLEM, "it is not current: %s", health.error);
    if (cluster->config->crash_loop_policies)
        look_for_policies(inspection, cluster);
    else if (cluster->n_policies == 0)
        add_finding(inspection, cluster->name, "policies", GRADE_WARNING, "no rule applies to this cluster");
}

const Probe probe_view = { .of_reachable_cluster = check_view };
