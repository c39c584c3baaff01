/* review.c: faults that lie between settings, and values that are valid but probably not what was meant. */
#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "config/draft.h"
#include "config/spelling.h"

#define WAITING_REASONS                                                                                                \
    "CrashLoopBackOff ImagePullBackOff ErrImagePull CreateContainerConfigError InvalidImageName RunContainerError "    \
    "CreateContainerError ErrImageNeverPull ImageInspectError ContainerCreating PodInitializing"
#define TERMINATION_REASONS "OOMKilled Error Completed StartError ContainerCannotRun ContainerStatusUnknown"
#define CONDITIONS "KernelDeadlock=True ReadonlyFilesystem=True DiskPressure=True MemoryPressure=True PIDPressure=True"
#define POD_OWNERS "ReplicaSet Job StatefulSet DaemonSet ReplicationController"

/* An entry of a list that does harm, or nothing. */
static const struct {
    const char *key, *entries, *warning;
} mistakes[] = {
    { "WatchReasons", TERMINATION_REASONS,
      "is why a container ended, never why it waits, so it matches nothing here; put it in WatchTerminationReasons" },
    { "WatchTerminationReasons", WAITING_REASONS,
      "is why a container waits, never why it ended, so it matches nothing here; put it in WatchReasons" },
    { "OwnerKinds", "Deployment CronJob", "never owns a pod itself; its pods belong to a ReplicaSet or a Job" },
    { "UnhealthyTaints", "node.kubernetes.io/unschedulable",
      "is set by kubectl cordon, so every cordoned node counts as unhealthy" },
    { "UnhealthyTaints", "node.kubernetes.io/not-ready node.kubernetes.io/unreachable",
      "makes a node due at once, without DeletionTimeout; Reap already covers such nodes" },
    { "Conditions",
      "KernelDeadlock=False ReadonlyFilesystem=False DiskPressure=False MemoryPressure=False PIDPressure=False",
      "is what a healthy node reports, so every node counts as sick" },
    { "RemovableFinalizers", "karpenter.sh/termination",
      "is how Karpenter drains a node and ends its machine; without it the machine keeps running" },
};

/* Any entry may be right, so only a common mistake or a misspelling of a KNOWN one gets a warning. */
static void review_list(Draft *draft, const Section *section, const char *key, char *const *list, const char *known) {
    CLEANUP_STRV char **choices = strv_split(known, " ");

    STRV_FOREACH(entry, list) {
        const char *warning = NULL;
        ARRAY_FOREACH(mistake, mistakes, ELEMENTSOF(mistakes))
            if (streq(mistake->key, key) && word_in(*entry, mistake->entries))
                warning = mistake->warning;

        const char *nearest = nearest_word(*entry, choices);
        if (warning)
            draft_warn(draft, section_place(section, key), "%s: %s %s", key, *entry, warning);
        else if (nearest && !streq(nearest, *entry) && strlen(*entry) <= strlen(nearest) + 2)
            draft_warn(draft, section_place(section, key), "%s: %s is matched exactly; did you mean %s?", key, *entry,
                       nearest);
    }
}

static void review_regex(Draft *draft, const Section *section, const char *key, const Regex *regex) {
    const char *text = regex_text(regex);
    if (strpbrk(text, " \t#;\"'") || (strchr(text, ',') && !strchr(text, '{')))
        draft_warn(draft, section_place(section, key),
                   "%s holds a character that no namespace's name has; it is one expression, with | between choices",
                   key);
}

static void review_patterns(Draft *draft, const Section *section, char *const *patterns, char *const *clusters) {
    STRV_FOREACH(pattern, patterns) {
        bool matched = false;
        STRV_FOREACH(cluster, clusters)
            matched = matched || config_names_cluster((char *const[]){ *pattern, NULL }, *cluster);
        if (matched)
            continue;

        const char *nearest = nearest_word(*pattern, clusters);
        CLEANUP_FREE char *advice = nearest ? xasprintf("; did you mean %s?", nearest) : NULL;
        draft_warn(draft, section_place(section, "Clusters"), "Clusters: %s matches no cluster%s", *pattern,
                   or_else(advice, ""));
    }
}

static bool has_section(const Draft *draft, SectionType type) {
    ARRAY_FOREACH(section, draft->sections, draft->n_sections)
        if ((*section)->type == type)
            return true;
    return false;
}

static void review_policy(Draft *draft, const Section *section) {
    const Policy *policy = &section->fields.policy;
    if (policy->approve && policy->dry_run && policy->enabled)
        draft_warn(draft, section_place(section, "Approve"), "Approve asks for nothing until the rule has DryRun=no");

    switch (policy->type) {
    case POLICY_CRASH_LOOP:
        review_list(draft, section, "WatchReasons", policy->crash_loop.watch_reasons, WAITING_REASONS);
        review_list(draft, section, "WatchTerminationReasons", policy->crash_loop.watch_termination_reasons,
                    TERMINATION_REASONS);
        break;
    case POLICY_STUCK_PODS:
        review_list(draft, section, "OwnerKinds", policy->stuck_pods.owner_kinds, POD_OWNERS);
        review_regex(draft, section, "NamespaceIncludeRegex", policy->stuck_pods.namespace_include_regex);
        review_regex(draft, section, "NamespaceExcludeRegex", policy->stuck_pods.namespace_exclude_regex);
        break;
    case POLICY_NODES:
        review_list(draft, section, "UnhealthyTaints", policy->nodes.unhealthy_taints, NULL);
        review_list(draft, section, "RemovableFinalizers", policy->nodes.removable_finalizers, NULL);
        if (policy->nodes.fence_after != NEVER && !has_section(draft, SECTION_FENCE))
            draft_warn(draft, section_place(section, "FenceAfter"),
                       "FenceAfter does nothing without a [Fence] section");
        break;
    case POLICY_REPAIR:
        review_list(draft, section, "Conditions", policy->repair.conditions, CONDITIONS);
        if (!policy->dry_run && !policy->repair.reboot_command && !has_section(draft, SECTION_FENCE))
            draft_warn(draft, section->place, "[%s] does nothing without a [Fence] section or a RebootCommand",
                       section->title);
        break;
    }
}

static int refuse(const Section *section, const char *key, const char *cause, char **error) {
    return fail(error, -EINVAL, "%s: [%s] %s", section_place(section, key), section->title, cause);
}

static int review_cluster(Draft *draft, const Section *section, char **error) {
    const ClusterConfig *cluster = &section->fields.cluster;

    if (!cluster->kubeconfig)
        return refuse(section, "Kubeconfig",
                      "has no kubeconfig; set Kubeconfig, or put a file of that name in ClusterDirectory", error);
    if (!cluster->prometheus_user != !cluster->prometheus_password_file)
        return refuse(section, cluster->prometheus_user ? "PrometheusUser" : "PrometheusPasswordFile",
                      "needs both PrometheusUser and PrometheusPasswordFile, or neither", error);
    if (cluster->prometheus_user && cluster->prometheus_token_file)
        return refuse(section, "PrometheusTokenFile", "can have PrometheusUser or PrometheusTokenFile, not both",
                      error);
    if (!cluster->prometheus_url && (cluster->prometheus_user || cluster->prometheus_token_file ||
                                     cluster->prometheus_ca_file || cluster->prometheus_selector))
        draft_warn(draft, section->place, "[%s] does not ask Prometheus, since it has no PrometheusURL",
                   section->title);
    return 0;
}

static int refuse_empty_scope(const Section *section, char **error) {
    const StuckPodsSettings *rule = &section->fields.policy.stuck_pods;
    const char *selector = selector_text(rule->namespace_include_selector);
    const char *regex = regex_text(rule->namespace_include_regex);
    const char *cause = "can match nothing: it excludes the very namespaces that it includes";
    if (!isempty(selector) && streq(selector, selector_text(rule->namespace_exclude_selector)))
        return refuse(section, "NamespaceIncludeSelector", cause, error);
    if (!isempty(regex) && streq(regex, regex_text(rule->namespace_exclude_regex)))
        return refuse(section, "NamespaceIncludeRegex", cause, error);
    return 0;
}

static int review_section(Draft *draft, const Section *section, char *const *clusters, char **error) {
    const Fields *fields = &section->fields;

    switch (section->type) {
    case SECTION_DAEMON:
        return 0;
    case SECTION_CLUSTER:
        return review_cluster(draft, section, error);
    case SECTION_FENCE:
        review_patterns(draft, section, fields->fence.clusters, clusters);
        return fields->fence.agent ? 0 : refuse(section, "Agent", "needs an Agent, such as fence_ipmilan", error);
    case SECTION_NOTIFY:
        review_patterns(draft, section, fields->notify.clusters, clusters);
        if (fields->notify.url && fields->notify.url_file)
            return refuse(section, "URLFile", "can have URL or URLFile, not both", error);
        return fields->notify.url || fields->notify.url_file ? 0
                                                             : refuse(section, "URL", "needs URL or URLFile", error);
    default:
        review_patterns(draft, section, fields->policy.clusters, clusters);
        review_policy(draft, section);
        return section->type == SECTION_STUCK_PODS && fields->policy.enabled ? refuse_empty_scope(section, error) : 0;
    }
}

/* A title that differs only in case was most likely meant to change the other section, and would run beside it. */
static int refuse_case_variants(Draft *draft, char **error) {
    CLEANUP_JSON json_object *seen = json_new_object();

    ARRAY_FOREACH(section, draft->sections, draft->n_sections) {
        CLEANUP_FREE char *lower = xstrdup((*section)->title);
        for (char *letter = lower; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        const Section *first = set_get(&draft->by_title, or_else(json_get_string(seen, lower), ""));
        int r =
            !first
                ? 0
                : fail(error, -EINVAL,
                       "%s: [%s] differs only in case from [%s] at %s; spell them alike to make them one section, or "
                       "choose another name",
                       (*section)->place, (*section)->title, first->title, first->place);
        if (draft_collect(draft, r, error) < 0)
            return r;
        json_set_string(seen, lower, (*section)->title);
    }
    return 0;
}

int draft_review(Draft *draft, char **error) {
    CLEANUP_STRV char **clusters = NULL;
    if (refuse_case_variants(draft, error) < 0)
        return -EINVAL;

    ARRAY_FOREACH(section, draft->sections, draft->n_sections)
        if ((*section)->type == SECTION_CLUSTER)
            strv_add(&clusters, (*section)->fields.cluster.name);
    ARRAY_FOREACH(section, draft->sections, draft->n_sections) {
        /* What a refused line would have set must not be reported as missing too. */
        int r = (*section)->faulty ? 0 : review_section(draft, *section, clusters, error);
        if (draft_collect(draft, r, error) < 0)
            return r;
    }
    draft_review_overlaps(draft);
    return 0;
}
