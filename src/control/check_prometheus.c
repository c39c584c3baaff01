/* check: the witness's own query, for each span that a [Nodes] policy would ask about. */
#include "base/text.h"
#include "control/check.h"

#define TOPIC "prometheus"

static void on_answer(void *userdata, NodeUsage usage) {
    Errand *attempt = userdata;
    Inspection *inspection = attempt->inspection;
    TimeText span = format_duration(usage.span);
    size_t used = strv_length(usage.used);
    if (usage.error)
        add_finding(inspection, attempt->name, TOPIC, GRADE_PROBLEM, "no node is removed: %s", usage.error);
    else if (!usage.unbroken)
        add_finding(inspection, attempt->name, TOPIC, GRADE_WARNING,
                    "it lacks data for part of the last %s, so only the time that reapd watches counts as empty",
                    span.text);
    else
        add_finding(inspection, attempt->name, TOPIC, GRADE_OK, "it saw %zu node%s in use during the last %s", used,
                    plural((int64_t)used), span.text);
    node_usage_done(&usage);
    errand_end(attempt);
}

static void try_span(Inspection *inspection, const Cluster *cluster, Usec span) {
    Errand *attempt = errand_begin(inspection, cluster->name);
    attempt->question = prometheus_ask(cluster->config, span, on_answer, attempt);
}

static bool first_with_its_span(const Cluster *cluster, const Policy *policy) {
    const Policy *const *first = cluster->policies;
    while ((*first)->type != POLICY_NODES || (*first)->nodes.min_empty_duration != policy->nodes.min_empty_duration)
        first++;
    return *first == policy;
}

static void try_prometheus(Inspection *inspection, const Cluster *cluster) {
    if (!cluster->config->prometheus_url)
        return;
    if (!cluster_has_policy(cluster, POLICY_NODES))
        add_finding(inspection, cluster->name, TOPIC, GRADE_WARNING,
                    "it is never asked, since no [Nodes] section applies");
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_NODES && first_with_its_span(cluster, *policy))
            try_span(inspection, cluster, (*policy)->nodes.min_empty_duration);
}

const Probe probe_prometheus = { .of_cluster = try_prometheus };
