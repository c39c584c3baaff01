/* check: how long the credentials last, and whether the clocks agree. */
#include "base/text.h"
#include "control/check.h"
#include "monitor/health.h"

void check_credentials(Inspection *inspection, const Cluster *cluster, bool reachable) {
    Cluster anew = *cluster;
    anew.client = call_client(inspection->call, cluster->config);
    CLEANUP_FREE char *warning = credential_warning(&anew);
    Usec expiry = kube_credential_expiry(anew.client);

    if (warning)
        add_finding(inspection, cluster->name, "credentials", GRADE_PROBLEM, "%s", warning);
    else if (reachable && expiry != NEVER)
        add_finding(inspection, cluster->name, "credentials", GRADE_OK, "they last until %s", format_time(expiry).text);
    else if (reachable)
        add_finding(inspection, cluster->name, "credentials", GRADE_OK, "they have no end that reapd must prepare for");
}

static void check_clock(Inspection *inspection, const Cluster *cluster) {
    const KubeClient *client = call_client(inspection->call, cluster->config);
    Usec skew = kube_clock_skew(client);
    if (!kube_now(client))
        add_finding(inspection, cluster->name, "clock", GRADE_PROBLEM,
                    "the API server's replies have no Date header, and thresholds go by it");
    else if (llabs(skew) > NOTABLE_SKEW)
        add_finding(inspection, cluster->name, "clock", GRADE_PROBLEM,
                    "this host's clock is %s %s the API server's. Thresholds go by the server's, and records and "
                    "pauses by this host's",
                    format_duration(llabs(skew)).text, skew > 0 ? "ahead of" : "behind");
    else
        add_finding(inspection, cluster->name, "clock", GRADE_OK, "within %s of the API server's",
                    format_duration(MAX(llabs(skew) + SECOND, 2 * SECOND) / SECOND * SECOND).text);
}

const Probe probe_clock = { .of_reachable_cluster = check_clock };
