/* [Nodes]: remove a node that is dead, tainted or empty, and finish a removal that finalizers hold up. */
#include "rules/checklist.h"

/* One reason to remove a node. */
typedef struct Cause {
    Reap reap;
    Usec due;
    char *finding; /* NULL if it does not apply */
} Cause;

char **removable_finalizers(const Policy *policy, const Node *node) {
    char **removable = NULL;
    STRV_FOREACH(finalizer, node->finalizers)
        if (strv_contains(policy->nodes.removable_finalizers, *finalizer))
            strv_add(&removable, *finalizer);
    return removable;
}

static Verdict clean_up(Checklist *list, const Facts *facts, const Policy *policy) {
    const NodesSettings *settings = &policy->nodes;
    list->verdict.action = ACTION_REMOVE_FINALIZERS;
    list->verdict.reason = "stuck-terminating";

    check_that(list, settings->enable_finalizer_cleanup, OUTCOME_IGNORED, "EnableFinalizerCleanup", NULL,
               "it is terminating, and EnableFinalizerCleanup is %s",
               settings->enable_finalizer_cleanup ? "on" : "off");

    CLEANUP_STRV char **removable = removable_finalizers(policy, facts->node);
    CLEANUP_FREE char *held_by = strv_join(removable ? removable : facts->node->finalizers, ", ");
    CLEANUP_FREE char *listed = strv_join(settings->removable_finalizers, " ");
    check_that(list, removable, OUTCOME_IGNORED, "RemovableFinalizers", or_else(listed, "none"),
               "it is terminating, held by %s%s", or_else(held_by, "no finalizer"),
               removable ? "" : ", which RemovableFinalizers does not list");

    check_opt_out_of_pods(list);

    Usec since = usec_of(facts->object->deleted);
    TimeText age = format_age(since, facts->now);
    Usec due = check_wait(list, "DeletionTimeout", since, settings->deletion_timeout, "terminating for %s", age.text);
    return checklist_end(list, due, "terminating for %s, held by %s", age.text, held_by);
}

static void check_pairs(Checklist *list, const char *name, char *const *pairs, Labels labels) {
    STRV_FOREACH(pair, pairs) {
        size_t length = strcspn(*pair, "=");
        CLEANUP_FREE char *key = xstrndup(*pair, length);
        if (streq(labels_get(labels, key), *pair + length + ((*pair)[length] == '='))) {
            check_that(list, false, OUTCOME_IGNORED, name, NULL, "it is protected by %s", *pair);
            return;
        }
    }
    check_that(list, true, OUTCOME_IGNORED, name, NULL, "it has none of them");
}

static void check_protections(Checklist *list, const Node *node, const NodesSettings *settings) {
    check_pairs(list, "ProtectionAnnotations", settings->protection_annotations, node->annotations);
    check_pairs(list, "ProtectionLabels", settings->protection_labels, node->object.labels);
}

bool nodes_covers(const Policy *policy, const Node *node) {
    const Facts facts = { .object = &node->object, .node = node };
    Checklist list = checklist_begin(&facts, policy, ACTION_NONE, NULL);
    check_selector(&list, "NodeLabelSelector", policy->nodes.node_label_selector, true, &node->object);
    check_opt_out(&list);
    check_protections(&list, node, &policy->nodes);
    return list.verdict.outcome == OUTCOME_DUE;
}

static Cause cause_unhealthy(Checklist *list, const Facts *facts, const NodesSettings *settings) {
    const Node *node = facts->node;
    if (!node_is_unhealthy(node))
        return (Cause){ 0 };

    Reap reap = node->ready == READY_UNKNOWN ? REAP_UNREACHABLE : REAP_NOT_READY;
    const char *state = node->ready == READY_UNKNOWN ? "unreachable" : "not Ready";
    if (node_is_fenced(node)) {
        reap = REAP_FENCED;
        state = "fenced, and not Ready";
    }

    const char *event;
    Usec since = unhealthy_since(facts, &event);
    char *finding = xasprintf("%s for %s%s", state, format_age(since, facts->now).text, event);
    return (Cause){ reap, check_wait(list, "DeletionTimeout", since, settings->deletion_timeout, "%s", finding),
                    finding };
}

static Cause cause_tainted(Checklist *list, const Facts *facts, const NodesSettings *settings) {
    if (!settings->unhealthy_taints || node_is_fenced(facts->node))
        return (Cause){ 0 };

    Cause cause = { .reap = REAP_TAINTED, .due = usec_of(facts->object->created) };
    STRV_FOREACH(key, settings->unhealthy_taints)
        if (!cause.finding && node_taint(facts->node, *key))
            cause.finding = xasprintf("has the taint %s", *key);

    CLEANUP_FREE char *listed = strv_join(settings->unhealthy_taints, " ");
    check_that(list, cause.finding, OUTCOME_DUE, "UnhealthyTaints", listed, "%s",
               or_else(cause.finding, "it has none of them"));
    return cause;
}

static Cause cause_empty(Checklist *list, const Facts *facts, const NodesSettings *settings) {
    if (!(settings->reap & BIT(REAP_EMPTY)) || facts->node->ready != READY_TRUE || node_is_fenced(facts->node))
        return (Cause){ 0 };

    TimeText limit = format_duration(settings->min_empty_duration);
    const Pod *pod = first_workload_pod(facts->pods);
    if (pod) {
        check_that(list, false, OUTCOME_DUE, "MinEmptyDuration", limit.text, "it runs %s/%s", pod->object.namespace,
                   pod->object.name);
        return (Cause){ 0 };
    }

    Usec since = facts->node_memory.empty_since ? facts->node_memory.empty_since : facts->now;
    Cause cause = { REAP_EMPTY, usec_add(since, settings->min_empty_duration),
                    xasprintf("empty for %s, but for DaemonSet and static pods", format_age(since, facts->now).text) };
    /* Prometheus speaks for the time that was not watched, but cannot overrule a pod that was seen. */
    if (facts->now < cause.due && node_usage_decides(facts->usage, facts->object->name)) {
        cause.due = MAX(usec_add(facts->node_memory.last_used, settings->min_empty_duration), facts->now);
        if (facts->now >= cause.due)
            text_setf(&cause.finding,
                      "empty, but for DaemonSet and static pods, with Prometheus as the witness of the last %s",
                      limit.text);
    }
    check_that(list, facts->now >= cause.due, OUTCOME_DUE, "MinEmptyDuration", limit.text, "%s", cause.finding);
    return cause;
}

/* The first that is due, or else the one that will be first. */
static const Cause *choose(const Cause *causes, size_t count, Mask reap, Usec now) {
    const Cause *best = NULL;
    ARRAY_FOREACH(cause, causes, count)
        if (cause->finding && (reap & BIT(cause->reap)) && (!best || MAX(cause->due, now) < best->due))
            best = cause;
    return best;
}

static Verdict remove_node(Checklist *list, const Facts *facts, const NodesSettings *settings) {
    Cause causes[3];
    causes[0] = cause_unhealthy(list, facts, settings);
    causes[1] = cause_tainted(list, facts, settings);
    causes[2] = cause_empty(list, facts, settings);
    const Cause *cause = choose(causes, ELEMENTSOF(causes), settings->reap, facts->now);
    const Cause *unlisted = choose(causes, ELEMENTSOF(causes), ~settings->reap, facts->now);

    if (cause)
        check_that(list, true, OUTCOME_IGNORED, "Reap", NULL, "Reap lists %s", reap_name(cause->reap));
    else if (unlisted)
        check_that(list, false, OUTCOME_IGNORED, "Reap", NULL, "%s, but Reap does not list %s", unlisted->finding,
                   reap_name(unlisted->reap));
    else
        check_that(list, false, OUTCOME_HEALTHY, "Reap", NULL, "%s",
                   facts->node->ready == READY_TRUE ? "it is Ready" : "it has no Ready condition yet");

    if (cause)
        check_opt_out_of_pods(list);

    Usec created = facts->object->created ? usec_of(facts->object->created) : facts->now;
    Usec old_enough =
        check_wait(list, "NodeMinAge", created, settings->node_min_age, "%s old", format_age(created, facts->now).text);

    Usec given_up = facts->restored_at ? usec_add(facts->restored_at, RESTORED_NODE_WAIT) : 0;
    if (given_up)
        check_that(list, false, OUTCOME_DUE, RESTORED_AT_KEY, format_duration(RESTORED_NODE_WAIT).text,
                   "restored %s ago, and not back since", format_age(facts->restored_at, facts->now).text);

    if (cause) {
        list->verdict.reason = reap_name(cause->reap);
        checklist_end(list, MAX(MAX(cause->due, old_enough), given_up), "%s%s", cause->finding,
                      given_up ? ", but it was restored, and has a day to come back" : "");
    }
    /* Otherwise each start would announce a withheld removal. */
    if (facts->usage && facts->usage->awaited)
        check_that(list, false, OUTCOME_WAITING, "PrometheusURL", NULL, "Prometheus has not answered yet");
    ARRAY_FOREACH(each, causes, ELEMENTSOF(causes))
        free(each->finding);
    return list->verdict;
}

Verdict rule_node(const Facts *facts, const Policy *policy, Checks *checks) {
    const NodesSettings *settings = &policy->nodes;
    Checklist list = checklist_begin(facts, policy, ACTION_DELETE_NODE, checks);

    check_selector(&list, "NodeLabelSelector", settings->node_label_selector, true, facts->object);
    check_opt_out(&list);
    Checklist unprotected = list;
    bool fences = fence_is_in_question(facts, policy);
    /* Protections keep a node from being removed, and someone has already asked to remove one that is deleted. */
    if (fences || !facts->object->deleted)
        check_protections(&list, facts->node, settings);

    Checklist fence = list;
    Verdict verdict =
        facts->object->deleted ? clean_up(&unprotected, facts, policy) : remove_node(&list, facts, settings);
    return fences ? fence_or(&fence, verdict) : verdict;
}
