/* pod_reaper.c: terminating-pod-reaper. */
#include "base/text.h"
#include "import/original.h"

static char *seconds(const char *text) {
    int64_t count;
    return parse_integer(text, &count) == 0 ? xasprintf("%ss", text) : xstrdup(text);
}

/* Whatever is not plainly false is a dry run. */
static char *dry_run(const char *text) {
    return xstrdup(go_false(text) ? "no" : "yes");
}

static const Option options[] = {
    { "--dry-run", "DRY_RUN", "config.dryRun", "DryRun", dry_run, .empty_counts = true },
    { "--extra-grace-seconds", "EXTRA_GRACE_SECONDS", "config.extraGraceSeconds", "ExtraGrace", seconds },
    { "--reap-owner-kinds", "REAP_OWNER_KINDS", "config.ownerKinds", "OwnerKinds", .empty_counts = true },
    { "--namespace-include-regex", "NAMESPACE_INCLUDE_REGEX", "config.filters.namespaceIncludeRegex",
      "NamespaceIncludeRegex" },
    { "--namespace-exclude-regex", "NAMESPACE_EXCLUDE_REGEX", "config.filters.namespaceExcludeRegex",
      "NamespaceExcludeRegex", .empty_counts = true },
    { "--namespace-include-selector", "NAMESPACE_INCLUDE_SELECTOR", "config.filters.namespaceIncludeSelector",
      "NamespaceIncludeSelector" },
    { "--namespace-exclude-selector", "NAMESPACE_EXCLUDE_SELECTOR", "config.filters.namespaceExcludeSelector",
      "NamespaceExcludeSelector" },
    { "--pod-exclude-selector", "POD_EXCLUDE_SELECTOR", "config.filters.podExcludeSelector", "PodExcludeSelector" },
    { "--max-deletions-per-interval", "MAX_DELETIONS_PER_INTERVAL", "config.maxDeletionsPerInterval" },
    { "--rate-limit-window-seconds", "RATE_LIMIT_WINDOW_SECONDS", "config.rateLimitWindowSeconds" },
    { "--sync-period-seconds", "SYNC_PERIOD_SECONDS", "config.syncPeriodSeconds" },
    { "--max-concurrent-reconciles", "MAX_CONCURRENT_RECONCILES", "config.maxConcurrentReconciles" },
    { "--namespaces", "NAMESPACES", "config.watchNamespaces" },
    { "--leader-elect", .value = "leaderElection.enabled" },
    { "--metrics-bind-address", .value = "metrics.port" },
    { .value = "metrics.service.enabled" },
    { .value = "metrics.serviceMonitor.enabled" },
    { .value = "replicaCount", .remark = "for a standby, run reapd on a second host with LeaderElect=yes" },
    { .value = "rbac.scope", .remark = "reapctl enroll and reapctl rbac set up the account" },
    { "--health-probe-bind-address", .remark = "/healthz and /readyz are on MetricsListen" },
    { "--zap-*", .remark = "see LogLevel and LogFormat" },
};

static void convert_rate(Conversion *conversion, Section *rule) {
    const Item *limit = given(conversion, "MAX_DELETIONS_PER_INTERVAL");
    const Item *window = given(conversion, "RATE_LIMIT_WINDOW_SECONDS");
    const char *count = given_text(conversion, "MAX_DELETIONS_PER_INTERVAL", "200");
    CLEANUP_FREE char *rate = xasprintf("%s/%ss", count, given_text(conversion, "RATE_LIMIT_WINDOW_SECONDS", "30"));

    /* As a flag, a negative limit is none. As a variable it stops the original. */
    int64_t number;
    bool valid = parse_integer(count, &number) == 0;
    bool unlimited = valid && (number == 0 || (number < 0 && limit->origin == ORIGIN_FLAG));
    put(conversion, rule, "MaxActions", unlimited ? "0" : rate, valid && number > 0 && window ? window : limit);
}

/* Beside other rules, the list must narrow only this one. */
static void namespaces_as_regex(Conversion *conversion, Section *rule, const char *namespaces) {
    const Item *item = given(conversion, "NAMESPACES");
    const Regex *include = rule->fields.policy.stuck_pods.namespace_include_regex;
    CLEANUP_STRV char **list = strv_split(namespaces, ", ");

    STRV_FOREACH(name, list)
        if (!valid_dns_label(*name))
            refuse(conversion, item, "the list holds something that cannot be a namespace");
    CLEANUP_FREE char *choices = strv_join(list, "|");
    CLEANUP_FREE char *regex =
        include ? xasprintf("^(?=.*(?:%s))(%s)$", regex_text(include), choices) : xasprintf("^(%s)$", choices);
    put(conversion, rule, "NamespaceIncludeRegex", regex, item);
}

static void put_on_cluster(Conversion *conversion, const char *name, const char *key, bool in_seconds) {
    const char *text = given_text(conversion, name, NULL);
    CLEANUP_FREE char *value = text && in_seconds ? seconds(text) : xstrdup(text);
    if (value)
        put(conversion, cluster_section(conversion), key, value, given(conversion, name));
}

static void convert(Conversion *conversion) {
    Section *rule = rule_section(conversion, SECTION_STUCK_PODS);
    const char *namespaces = given_text(conversion, "NAMESPACES", "");
    int64_t replicas = 1;

    convert_rate(conversion, rule);
    put_on_cluster(conversion, "SYNC_PERIOD_SECONDS", "SyncPeriod", true);
    put_on_cluster(conversion, "MAX_CONCURRENT_RECONCILES", "MaxConcurrentActions", false);
    if (!consists_of(namespaces, ", ") && conversion->has_several_originals) {
        namespaces_as_regex(conversion, rule, namespaces);
        namespaces = NULL;
    }

    bool replicated = parse_integer(given_text(conversion, "replicaCount", "1"), &replicas) == 0 && replicas > 1;
    convert_manager(conversion, replicated || go_true(given_text(conversion, "--leader-elect", "")), namespaces,
                    given(conversion, "NAMESPACES"));

    const char *mode = given_text(conversion, "DRY_RUN", "true");
    if (!go_true(mode) && !go_false(mode))
        note(conversion, "The value of %s is neither true nor false to the original, which takes that as a dry run.",
             given(conversion, "DRY_RUN")->name);
}

const Original terminating_pod_reaper = { "terminating-pod-reaper", options, ELEMENTSOF(options), convert };
