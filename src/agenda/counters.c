/* The originals' counters that no record stands behind. */
#include "agenda/private.h"
#include "base/text.h"

/* Why a terminating pod was passed over, in terminating-pod-reaper's words; or NULL. */
static const char *skip_reason(const Object *pod, const Verdict *verdict) {
    if (verdict->outcome != OUTCOME_IGNORED)
        return verdict->guard == GUARD_RATE_LIMIT ? "rate_limited" : NULL;
    if (streq(verdict->failed_check, "OwnerKinds"))
        return "owner_kind";
    if (streq(verdict->failed_check, "PodExcludeSelector") ||
        (streq(verdict->failed_check, IGNORE_KEY) && (pod->ignored || pod->ignored_until)))
        return "pod_label";
    return "namespace";
}

void count_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict) {
    if (object->kind != KIND_POD || !object->deleted || !verdict->policy)
        return;
    Metrics *counters = reporter_counters(cluster->reporter);
    const char *reason = skip_reason(object, verdict);
    if (reason)
        metrics_add(counters, METRIC_PODS_SKIPPED, LABELS(cluster->name, object->namespace, reason), 1);
    if (verdict->outcome == OUTCOME_IGNORED)
        return;

    /* A series that starts at 0 shows its first rise, and a gauge that is kept goes back to 0. */
    static const Metric expected[] = { METRIC_PODS_DELETED, METRIC_POD_DELETE_ERRORS, METRIC_PODS_BLOCKED };
    ARRAY_FOREACH(metric, expected, ELEMENTSOF(expected))
        metrics_add(counters, *metric, LABELS(cluster->name, object->namespace), 0);
}

void count_failure(const Cluster *cluster, const Record *record) {
    Metrics *counters = reporter_counters(cluster->reporter);
    if (record->action == ACTION_FORCE_DELETE)
        metrics_add(counters, METRIC_POD_DELETE_ERRORS, LABELS(cluster->name, record->namespace), 1);
    else if (kind_is_workload(record->kind) && record->policy)
        metrics_add(counters, METRIC_POLICY_ERRORS, LABELS(cluster->name, record->policy), 1);
}
