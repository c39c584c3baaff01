/* Checks the witness's own query, for each span that a [Nodes] policy would ask about. */
#include "base/text.h"
#include "check/check.h"
#include "prometheus/query.h"

#define TOPIC "prometheus"

typedef struct Query {
    const CheckScope *check;
    UsageRequest *request;
} Query;

static void on_answer(void *userdata, NodeUsage usage) {
    Query *query = userdata;
    const CheckScope *check = query->check;
    query->request = NULL;
    TimeText span = format_duration(usage.span);
    size_t used = strv_length(usage.used);
    if (usage.error)
        add_finding(check, TOPIC, GRADE_PROBLEM, "no node is removed: %s", usage.error);
    else if (!usage.unbroken)
        add_finding(check, TOPIC, GRADE_WARNING,
                    "it lacks data for part of the last %s, so only the time that reapd watches counts as empty",
                    span.text);
    else
        add_finding(check, TOPIC, GRADE_OK, "it saw %zu node%s in use during the last %s", used, plural((int64_t)used),
                    span.text);
    node_usage_done(&usage);
    check_release(check);
}

static void cancel(void *query) {
    usage_request_cancel(((Query *)query)->request);
}

static bool first_with_its_span(const Cluster *cluster, const Policy *policy) {
    const Policy *const *first = cluster->policies;
    while ((*first)->type != POLICY_NODES || (*first)->nodes.min_empty_duration != policy->nodes.min_empty_duration)
        first++;
    return *first == policy;
}

void check_prometheus(CheckScope *check, const Cluster *cluster) {
    if (!cluster->config->prometheus_url)
        return;
    if (!cluster_has_policy(cluster, POLICY_NODES))
        add_finding(check, TOPIC, GRADE_WARNING, "it is never asked, since no [Nodes] section applies");
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_NODES && first_with_its_span(cluster, *policy)) {
            Query *query = call_defer(check->call, cancel, CALL_NEW(check->call, Query));
            *query = (Query){ check,
                              prometheus_ask(cluster->config, (*policy)->nodes.min_empty_duration, on_answer, query) };
            check_hold(check);
        }
}
