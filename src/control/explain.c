/* explain: every check of every policy on one object, by the judge that decides the real actions. */
#include <stdio.h>

#include "base/text.h"
#include "control/handlers.h"
#include "rules/checklist.h"

static json_object *describe(const Target *target, const Verdict *verdict, const Checks *checks, const char *stale) {
    bool acts = verdict->outcome == OUTCOME_WAITING || verdict->outcome >= OUTCOME_WITHHELD ||
                (verdict->outcome == OUTCOME_HELD && verdict->due != NEVER);
    json_object *json = target_to_json(target);
    json_set_string(json, "verdict", outcome_name(verdict->outcome));
    json_set_string(json, "policy", verdict->policy ? verdict->policy->name : NULL);
    json_set_string(json, "guard", guard_name(verdict->guard));
    json_set_time(json, "due", verdict->due);
    json_set_string(json, "action", acts ? action_name(verdict->action) : NULL);
    json_set_bool(json, "dry_run", verdict->dry_run);
    json_set_string(json, "message", or_else(verdict->obstacle, verdict->finding));
    json_set_string(json, "finding", verdict->finding);
    json_set_string(json, "stale", stale);

    json_object *list = json_set(json, "checks", json_new_array());
    ARRAY_FOREACH(check, checks->items, checks->count) {
        json_object *entry = json_append(list, json_new_object());
        json_set_string(entry, "policy", check->policy ? check->policy->name : NULL);
        json_set_string(entry, "type", check->policy ? policy_type_name(check->policy->type) : NULL);
        json_set_string(entry, "name", check->name);
        json_set_bool(entry, "passed", check->passed);
        json_set_string(entry, "observed", check->observed);
        json_set_string(entry, "limit", check->limit);
    }
    return json;
}

static json_object *describe_node(const Node *node, Kubelet kubelet) {
    static const char *const states[] = { [READY_TRUE] = "True", [READY_FALSE] = "False", [READY_UNKNOWN] = "Unknown" };
    json_object *json = json_new_object();
    json_set_string(json, "ready", states[node->ready]);
    json_set_string(json, "reason", node->ready_reason);
    json_set_string(json, "message", node->ready_message);
    json_set(json, "kubelet_alive", kubelet.error ? NULL : must(json_object_new_boolean(kubelet.alive)));
    json_set_string(json, "kubelet_error", kubelet.error);
    json_set_time(json, "lease_renewed", kubelet.heard);
    return json;
}

static char *target_names(Mask targets) {
    CLEANUP_STRV char **names = NULL;
    KIND_FOREACH(kind, targets)
        strv_add(&names, kind_info(kind)->name);
    return strv_join(names, " ");
}

/* What reapd does not read cannot be judged, and the setting that says so is the explanation. */
static bool explain_unread(Call *call, const Cluster *cluster, const Target *target) {
    char *const *watched = cluster->config->namespaces;
    CLEANUP(checks_done) Checks checks = { 0 };
    Verdict verdict = { .outcome = OUTCOME_IGNORED, .due = NEVER };

    if (watched && (target->namespace ? !strv_contains(watched, target->namespace)
                                      : target->kind == KIND_NODE && cluster_lacks_nodes(cluster))) {
        CLEANUP_FREE char *limit = strv_join(watched, " ");
        checks_add(&checks, NULL, "Namespaces", false, or_else(target->namespace, "a node"), limit);
        (void)snprintf(verdict.finding, sizeof verdict.finding, "reapd watches only the Namespaces of [Cluster %s]",
                       cluster->name);
    } else if (!(cluster_kinds(cluster) & BIT(target->kind))) {
        ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
            if ((*policy)->type == POLICY_CRASH_LOOP) {
                CLEANUP_FREE char *limit = target_names((*policy)->crash_loop.targets);
                checks_add(&checks, *policy, "Targets", false, kind_info(target->kind)->name, limit);
            }
        (void)snprintf(verdict.finding, sizeof verdict.finding,
                       "no [CrashLoop] section for this cluster has %s among its Targets, so reapd reads none",
                       kind_info(target->kind)->name);
    } else {
        return false;
    }
    call_answer(call, describe(target, &verdict, &checks, NULL));
    return true;
}

static void explain_in(Call *call, Cluster *cluster) {
    Target target = call_target(call);
    target.cluster = cluster->name;
    if (explain_unread(call, cluster, &target))
        return;

    json_object *matches = call_keep(call, json_new_array());
    collect_matches(call, &(Search){ 0 }, cluster, cluster->view, target.kind, matches);
    json_object *found = call_single(call, matches, cluster_stale(cluster, BIT(target.kind), target.namespace));
    if (!found)
        return;

    target = target_from_json(found);
    CLEANUP(checks_done) Checks checks = { 0 };
    const Object *object = view_find(cluster->view, target.kind, target.namespace, target.name);
    Reads reads = { .since = call->began };
    Verdict verdict =
        judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ .checks = &checks, .reads = &reads });
    CLEANUP_JSON json_object *json =
        describe(&target, &verdict, &checks, cluster_stale(cluster, kinds_behind(target.kind), target.namespace));
    if (as_node(object))
        json_set(json, "node",
                 describe_node(as_node(object), judge_kubelet(&member_of(cluster)->judge, as_node(object), &reads)));
    if (reads.awaited)
        call_await_lookups(call, cluster->name, explain_in);
    else
        call_answer(call, MOVE(json));
}

static void on_searched(Call *call, json_object *matches, const char *unread) {
    json_object *found = call_single(call, matches, unread);
    if (found)
        call_await_view(call, json_get_string(found, "cluster"), explain_in);
}

void handle_explain(Call *call) {
    Target target = call_target(call);
    if (!target.name || !(BIT(target.kind) & JUDGED_KINDS))
        call_fail(call, EXIT_USAGE, "only a workload, pod or node can be explained");
    else if (target.cluster)
        call_await_view(call, target.cluster, explain_in);
    else
        call_search(call, (Search){ BIT(target.kind), .done = on_searched });
}
