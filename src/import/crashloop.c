/* crashloop.c: crashloop-operator, and its CrashLoopPolicy objects. */
#include "base/text.h"
#include "config/crd.h"
#include "import/original.h"

static const Option options[] = {
    { "--watch-namespace", .value = "scope.watchNamespace" },
    { .value = "scope.mode" },
    { "--leader-elect", .value = "leaderElect" },
    { "--metrics-bind-address", .value = "metrics.service.port" },
    { .value = "metrics.service.enabled" },
    { .value = "metrics.serviceMonitor.enabled" },
    { .value = "replicaCount", .remark = "for a standby, run reapd on a second host with LeaderElect=yes" },
    { "--health-probe-bind-address", .remark = "/healthz and /readyz are on MetricsListen" },
    { "--zap-*", .remark = "see LogLevel and LogFormat" },
};

static const char *watched_namespace(Conversion *conversion) {
    const Item *item = given(conversion, "--watch-namespace");
    bool scoped = streq(given_text(conversion, "scope.mode", ""), "namespace");
    if (!scoped && (!item || item->origin != ORIGIN_FLAG))
        return NULL;

    const char *namespace = given_text(conversion, "--watch-namespace", item ? NULL : conversion->source->namespace);
    if (!namespace)
        refuse(conversion, item ? item : given(conversion, "scope.mode"),
               "the files do not say which namespace the operator watched; add scope.watchNamespace");
    return namespace;
}

static void convert(Conversion *conversion) {
    const char *namespace = watched_namespace(conversion);
    bool elects = go_true(given_text(conversion, "--leader-elect", conversion->source->is_chart ? "true" : "false"));

    if (!isempty(namespace) && conversion->has_several_originals)
        refuse(conversion, NULL,
               "crashloop-operator watched one namespace, which would confine the other rules too; "
               "import it by itself, under another --cluster name");
    convert_manager(conversion, elects, namespace, given(conversion, "--watch-namespace"));
    if (conversion->has_policies)
        return;

    put(conversion, cluster_section(conversion), "CrashLoopPolicies", conversion->in_doubt ? "no" : "yes", NULL);
    if (conversion->in_doubt)
        note(conversion, "CrashLoopPolicies is off, since some settings could not be read.");
    note(conversion,
         "With CrashLoopPolicies=yes the cluster's policy objects stay in force, so keep their "
         "CustomResourceDefinition. Each may act 10 times an hour, unless its annotation reapd/max-actions says "
         "otherwise; reapd/allow lifts guards.");
}

const Original crashloop_operator = { "crashloop-operator", options, ELEMENTSOF(options), convert };

/* Sections of one name are one section. That is right only for an earlier import for the same cluster. */
static bool is_taken(const Conversion *conversion, const char *name) {
    if (streq(name, "default"))
        return true;
    const Config *present = conversion->present;
    ARRAY_FOREACH(other, present ? present->policies : NULL, present->n_policies)
        if (other->type == POLICY_CRASH_LOOP && strcasecmp(other->name, name) == 0)
            return !streq(other->name, name) || !strv_equal(other->clusters, (char *[]){ conversion->cluster, NULL });
    return false;
}

void convert_policy(Conversion *conversion, const Manifest *manifest) {
    json_object *metadata = json_get_object(manifest->object, "metadata");
    CLEANUP(policy_done) Policy policy = { 0 };
    CLEANUP_FREE char *cause = NULL;

    if (!metadata)
        json_set_string(json_set(manifest->object, "metadata", json_new_object()), "name", "default");
    if (policy_from_manifest(manifest->object, &policy, &cause) < 0) {
        refuse(conversion, NULL, "%s: %s", manifest->place, cause);
        return;
    }

    CLEANUP_FREE char *name = xstrdup(policy.name);
    if (is_taken(conversion, name)) {
        text_setf(&policy.name, "%s-%s", name, or_else(conversion->cluster, "imported"));
        note(conversion, "The policy %s is [CrashLoop %s] here, so that it does not replace [CrashLoop %s].", name,
             policy.name, name);
    }

    size_t before = conversion->draft.n_sections;
    Section *rule = draft_section(&conversion->draft, SECTION_CRASH_LOOP, policy.name, manifest->place);
    if (conversion->draft.n_sections == before)
        refuse(conversion, NULL, "%s: the policy %s is also at %s", manifest->place, name, rule->place);

    Policy defaults = rule->fields.policy;
    rule->fields.policy = policy;
    policy = defaults;
    if (!json_object_object_get(json_get_object(metadata, "annotations"), "reapd/max-actions"))
        put(conversion, rule, "MaxActions", "0", NULL);

    const Selector *excluded = rule->fields.policy.crash_loop.exclude_workload_selector;
    if (excluded && !*selector_text(excluded)) {
        put(conversion, rule, "Enabled", "no", NULL);
        note(conversion, "%s: an empty excludeWorkloadSelector excludes every workload, so [%s] is not enabled.",
             manifest->place, rule->title);
    }
}
