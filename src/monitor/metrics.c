/* The fleet's counters and gauges, as they are at this instant. */
#include <math.h>

#include "base/text.h"
#include "config/crd.h"
#include "crd/objects.h"
#include "monitor/health.h"

static double in_seconds(Usec time) {
    return time == NEVER ? INFINITY : (double)time / SECOND;
}

static bool policy_is_failing(const Cluster *cluster, const char *policy) {
    const Case *item;
    SET_FOREACH(item, agenda_cases(member_of(cluster)->agenda))
        if (item->failing && kind_is_workload(item->kind) && streq(item->policy, policy))
            return true;
    return false;
}

/* The name of the policy that holds it down, or NULL. */
static const char *holder_of(const Cluster *cluster, const Workload *workload) {
    if (!workload->stopped && !marks_show_retry(workload->marks))
        return NULL;
    return workload_holder(workload, tracker_workload(cluster->tracker, workload->object.uid));
}

static void add_policies(Metrics *scrape, const Cluster *cluster, bool fresh) {
    CLEANUP_STRV char **invalid = invalid_policy_names(cluster);
    /* A section and a CrashLoopPolicy can share a name, and then share their series. */
    CLEANUP_STRV char **names = strv_copy(invalid);
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_CRASH_LOOP && !strv_contains(names, (*policy)->name))
            strv_add(&names, (*policy)->name);

    STRV_FOREACH(name, names) {
        const char *const *labels = LABELS(cluster->name, *name);
        metrics_add(scrape, METRIC_POLICY_READY, labels,
                    fresh && !strv_contains(invalid, *name) && !policy_is_failing(cluster, *name));
        metrics_add(scrape, METRIC_WORKLOADS_HELD, labels, 0);
        metrics_add(scrape, METRIC_POLICY_ERRORS, labels, 0);
    }

    size_t retrying = 0;
    const Workload *workload;
    KIND_FOREACH(kind, WORKLOAD_KINDS)
        SET_FOREACH(workload, view_all(cluster->view, kind)) {
            const char *holder = holder_of(cluster, workload);
            if (holder && strv_contains(names, holder))
                metrics_add(scrape, METRIC_WORKLOADS_HELD, LABELS(cluster->name, holder), 1);
            if (holder)
                metrics_add(scrape, METRIC_HELD, LABELS(cluster->name, workload->object.namespace), 1);
            retrying += holder && !workload->stopped;
        }
    metrics_add(scrape, METRIC_RETRYING, LABELS(cluster->name), (double)retrying);
}

static void add_rules(Metrics *scrape, const Cluster *cluster) {
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        const char *type = (*policy)->object_uid ? POLICY_KIND : policy_type_name((*policy)->type);
        metrics_add(scrape, METRIC_RULE_LIVE, LABELS(cluster->name, type, (*policy)->name),
                    !cluster_dry_run(cluster, *policy));
    }
    const Pause *pause = pauses_find(cluster->pauses, &(PauseScope){ cluster->name }, clock_wall());
    metrics_add(scrape, METRIC_PAUSED, LABELS(cluster->name), pause != NULL);
}

static void add_nodes(Metrics *scrape, const Cluster *cluster) {
    for (RepairStep step = REPAIR_REQUESTED; step <= REPAIR_QUARANTINED; step++)
        metrics_add(scrape, METRIC_REPAIRS, LABELS(cluster->name, repair_step_name(step)), 0);

    size_t off = 0, quarantined = 0;
    const Node *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE)) {
        RepairStep step = node->repair.step;
        if (step)
            metrics_add(scrape, METRIC_REPAIRS, LABELS(cluster->name, repair_step_name(step)), 1);
        quarantined += step == REPAIR_QUARANTINED;
        off += (!step || step == REPAIR_LEFT_OFF) && node->ready != READY_TRUE && node_is_known_off(cluster, node);
    }
    metrics_add(scrape, METRIC_MASS_FAILURE, LABELS(cluster->name), cluster->node_counts.too_many_down);
    metrics_add(scrape, METRIC_NODES_AWAY, LABELS(cluster->name, "off"), (double)off);
    metrics_add(scrape, METRIC_NODES_AWAY, LABELS(cluster->name, "quarantine"), (double)quarantined);
    metrics_add(scrape, METRIC_NODES_AWAY, LABELS(cluster->name, "removed"), (double)cluster->node_counts.removed);
}

static void add_withheld(Metrics *scrape, const Cluster *cluster) {
    size_t counts[GUARD_COUNT] = { 0 };
    const Case *item;
    SET_FOREACH(item, agenda_cases(member_of(cluster)->agenda)) {
        const Object *object = view_get(cluster->view, item->kind, item->uid);
        if (!object || item->outcome != OUTCOME_WITHHELD)
            continue;
        counts[item->guard]++;
        if (item->guard == GUARD_FINALIZER)
            metrics_add(scrape, METRIC_PODS_BLOCKED, LABELS(cluster->name, object->namespace), 1);
    }
    for (Guard guard = GUARD_NONE + 1; guard < GUARD_COUNT; guard++) {
        metrics_add(scrape, METRIC_WITHHELD_NOW, LABELS(cluster->name, guard_name(guard)), (double)counts[guard]);
        metrics_add(scrape, METRIC_WITHHELD, LABELS(cluster->name, guard_name(guard)), 0);
    }
}

/* increase() misses the first rise of a series that did not start at 0. */
static void add_expected_actions(Metrics *scrape, const Cluster *cluster) {
    for (ActionType action = 0; action < ACTION_COUNT; action++)
        for (Result result = RESULT_DONE; action_does(action, TAKES_AWAY | BRINGS_BACK) && result <= RESULT_FAILED;
             result++)
            metrics_add(scrape, METRIC_ACTIONS, LABELS(cluster->name, action_name(action), result_name(result)), 0);
}

static void add_work(Metrics *scrape, const Cluster *cluster) {
    const char *const *labels = LABELS(cluster->name);
    AgendaStats stats = agenda_stats(member_of(cluster)->agenda);
    metrics_add(scrape, METRIC_EVALUATIONS, labels, (double)stats.evaluations);
    metrics_add(scrape, METRIC_EVALUATION_TIME, labels, in_seconds(stats.evaluation_time));
    metrics_add(scrape, METRIC_QUEUE_DEPTH, labels, (double)stats.queued);
    metrics_add(scrape, METRIC_ACTIONS_OPEN, labels, (double)member_of(cluster)->remedies.actions.open);
    KIND_FOREACH(kind, cluster_kinds(cluster))
        metrics_add(scrape, METRIC_OBJECTS, LABELS(cluster->name, kind_info(kind)->name),
                    (double)view_all(cluster->view, kind)->count);
}

static void add_cluster(Metrics *scrape, const Cluster *cluster) {
    const char *const *labels = LABELS(cluster->name);
    CLEANUP(health_done) Health health = cluster_health(cluster);
    metrics_add(scrape, METRIC_CONNECTED, labels, health.connected);
    metrics_add(scrape, METRIC_FRESH, labels, health.fresh);
    metrics_add(scrape, METRIC_VIEW_AGE, labels, in_seconds(health.view_age));
    metrics_add(scrape, METRIC_WRONG_CLUSTER, labels, cluster->wrong_cluster != NULL);
    metrics_add(scrape, METRIC_LEADER, labels, cluster_leads(cluster));
    metrics_add(scrape, METRIC_STRANDED, labels, (double)cluster_stranded(cluster, NULL, NULL));

    Usec expiry = kube_credential_expiry(cluster->client);
    if (expiry != NEVER)
        metrics_add(scrape, METRIC_CREDENTIAL_EXPIRY, labels, in_seconds(expiry));
    if (witness_in_use(member_of(cluster)->judge.witness))
        metrics_add(scrape, METRIC_WITNESS_UP, labels,
                    !witness_awaited(member_of(cluster)->judge.witness) &&
                        !witness_error(member_of(cluster)->judge.witness));

    add_policies(scrape, cluster, health.fresh && !cluster->wrong_cluster);
    add_rules(scrape, cluster);
    add_nodes(scrape, cluster);
    add_withheld(scrape, cluster);
    add_expected_actions(scrape, cluster);
    add_work(scrape, cluster);
}

char *fleet_metrics(const Fleet *fleet) {
    CLEANUP(metrics_freep) Metrics *scrape = metrics_new();
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        add_cluster(scrape, *cluster);
    metrics_add(scrape, METRIC_PAUSES, NULL, (double)pauses_in_force_count(fleet->pauses, clock_wall()));
    metrics_add(scrape, METRIC_RELOAD_OK, NULL, !fleet->reload_error);

    /* A policy's errors go with it, as its gauges do. */
    metrics_retain(reporter_counters(fleet->reporter), scrape, METRIC_POLICY_ERRORS);
    reporter_collect(fleet->reporter, scrape);
    return metrics_text(scrape);
}
