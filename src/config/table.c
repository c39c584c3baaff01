/* table.c: one row for each setting. A new one needs its row, its field in config.h and its entry in the manual. */
#include "base/text.h"
#include "config/form.h"
#include "config/settings.h"
#include "config/window.h"

#define NAME_OF(value, ...)                                                                                            \
    static const char *const names[] = { __VA_ARGS__ };                                                                \
    return (value) < ELEMENTSOF(names) ? names[value] : NULL

static const char *format_word(unsigned value) {
    NAME_OF(value, [LOG_FORMAT_AUTO] = "auto", [LOG_FORMAT_TEXT] = "text", [LOG_FORMAT_JSON] = "json");
}

static const char *correlation_word(unsigned value) {
    NAME_OF(value, [CORRELATION_POD] = "Pod", [CORRELATION_CONTAINER] = "Container");
}

static const char *notify_word(unsigned value) {
    NAME_OF(value, [NOTIFY_SLACK] = "slack", [NOTIFY_WEBHOOK] = "webhook");
}

static const char *report_word(unsigned value) {
    NAME_OF(value, [REPORT_OFF] = "off", [REPORT_WEEKLY] = "weekly");
}

static const char *reap_word(unsigned value) {
    NAME_OF(value, [REAP_UNREACHABLE] = "unreachable", [REAP_NOT_READY] = "not-ready", [REAP_TAINTED] = "tainted",
            [REAP_EMPTY] = "empty", [REAP_FENCED] = "fenced");
}

const char *reap_name(Reap reap) {
    return reap_word(reap);
}

static const char *kind_word(unsigned value) {
    return kind_info((Kind)value)->name;
}

#define RULES (BIT(SECTION_CRASH_LOOP) | BIT(SECTION_STUCK_PODS) | BIT(SECTION_NODES) | BIT(SECTION_REPAIR))

#define DAEMON(key, type, field) BIT(SECTION_DAEMON), key, VALUE_##type, offsetof(DaemonConfig, field)
#define CLUSTER(key, type, field) BIT(SECTION_CLUSTER), key, VALUE_##type, offsetof(ClusterConfig, field)
#define RULE(key, type, field) RULES, key, VALUE_##type, offsetof(Policy, field)
#define CRASH_LOOP(key, type, field) BIT(SECTION_CRASH_LOOP), key, VALUE_##type, offsetof(Policy, field)
#define STUCK_PODS(key, type, field) BIT(SECTION_STUCK_PODS), key, VALUE_##type, offsetof(Policy, field)
#define NODES(key, type, field) BIT(SECTION_NODES), key, VALUE_##type, offsetof(Policy, field)
#define REPAIR(key, type, field) BIT(SECTION_REPAIR), key, VALUE_##type, offsetof(Policy, field)
#define FENCE(key, type, field) BIT(SECTION_FENCE), key, VALUE_##type, offsetof(FenceConfig, field)
#define NOTIFY(key, type, field) BIT(SECTION_NOTIFY), key, VALUE_##type, offsetof(NotifyConfig, field)

/* All but what reapd only observes, and what it does again and again. */
static Mask actions_of_reapd(void) {
    return actions_that(~(Mask)OBSERVES) & ~actions_that(REPEATS);
}

static const Setting settings[] = {
    { DAEMON("StateDirectory", PATH, state_directory), "/var/lib/reapd", .not_empty = true },
    { DAEMON("ControlSocket", PATH, control_socket), "/run/reapd/control", .not_empty = true },
    { DAEMON("ClusterDirectory", PATH, cluster_directory), "clusters" },
    { DAEMON("MetricsListen", STRING, metrics_listen), .form = form_address },
    { DAEMON("HistoryRetention", DURATION, history_retention), "180d" },
    { DAEMON("LogLevel", CHOICE, log_level), "info", .name = log_level_name },
    { DAEMON("LogFormat", CHOICE, log_format), "auto", .name = format_word },
    { DAEMON("CaptureLogs", BOOL, capture_logs), "yes" },

    { CLUSTER("Kubeconfig", PATH, kubeconfig) },
    { CLUSTER("Context", STRING, context) },
    { CLUSTER("Server", LIST, servers), .form = form_base_url },
    { CLUSTER("Namespaces", LIST, namespaces), .form = form_namespace },
    { CLUSTER("DryRun", BOOL, dry_run), "no" },
    { CLUSTER("SyncPeriod", DURATION, sync_period), "10m", .min = MSEC },
    { CLUSTER("MaxConcurrentActions", COUNT, max_concurrent_actions), "4", .min = 1, .max = 1000 },
    { CLUSTER("MaxUnhealthy", SHARE, max_unhealthy), "20%" },
    { CLUSTER("Events", BOOL, events), "yes" },
    { CLUSTER("LeaderElect", BOOL, leader_elect), "no" },
    { CLUSTER("LeaseNamespace", STRING, lease_namespace), "kube-system", .not_empty = true, .form = form_namespace },
    { CLUSTER("CrashLoopPolicies", BOOL, crash_loop_policies), "no" },
    { CLUSTER("PrometheusURL", STRING, prometheus_url), .form = form_base_url },
    { CLUSTER("PrometheusUser", STRING, prometheus_user), .form = form_user },
    { CLUSTER("PrometheusPasswordFile", PATH, prometheus_password_file) },
    { CLUSTER("PrometheusTokenFile", PATH, prometheus_token_file) },
    { CLUSTER("PrometheusCAFile", PATH, prometheus_ca_file) },
    { CLUSTER("PrometheusSelector", STRING, prometheus_selector), .form = form_matchers },
    { CLUSTER("PrometheusTimeout", DURATION, prometheus_timeout), "30s", .min = MSEC },

    { RULE("Enabled", BOOL, enabled), "yes" },
    { RULE("Clusters", LIST, clusters), .not_empty = true, .form = form_pattern, .strictness = STRICT_NEVER },
    { RULE("DryRun", BOOL, dry_run), "yes" },
    { RULE("Approve", BOOL, approve), "no", .strictness = STRICT_NEVER },
    { RULE("Window", STRING, window), .form = form_windows, .repeats = true, .strictness = STRICT_NEVER },

    { CRASH_LOOP("WatchReasons", LIST, crash_loop.watch_reasons),
      ORIGINAL_WATCH_REASONS
      " CreateContainerError ErrImageNeverPull ImageInspectError RegistryUnavailable "
      "SignatureValidationFailed PreCreateHookError PreStartHookError PostStartHookError RestartingAllContainers",
      .not_empty = true, .form = form_identifier },
    { CRASH_LOOP("WatchTerminationReasons", LIST, crash_loop.watch_termination_reasons), .form = form_identifier },
    { CRASH_LOOP("RestartWindow", DURATION, crash_loop.restart_window), "1h", .strictness = STRICT_INVERSE },
    { CRASH_LOOP("RestartThreshold", COUNT, crash_loop.restart_threshold), "10", .min = 1, .max = INT32_MAX },
    { CRASH_LOOP("DurationThreshold", DURATION, crash_loop.duration_threshold), "30m" },
    { CRASH_LOOP("MinFailing", DURATION, crash_loop.min_failing), "5m" },
    { CRASH_LOOP("FailedJobs", COUNT, crash_loop.failed_jobs), "5", .max = INT32_MAX, .strictness = STRICT_NEVER },
    { CRASH_LOOP("AllReplicasFailing", BOOL, crash_loop.all_replicas_failing), "yes" },
    { CRASH_LOOP("FailureCorrelation", CHOICE, crash_loop.failure_correlation), "Pod", .name = correlation_word },
    { CRASH_LOOP("Targets", MASK, crash_loop.targets), "Deployment StatefulSet CronJob", .not_empty = true,
      .name = kind_word, .choices = WORKLOAD_KINDS },
    { CRASH_LOOP("NamespaceSelector", SELECTOR, crash_loop.namespace_selector) },
    { CRASH_LOOP("ExcludeNamespaces", LIST, crash_loop.exclude_namespaces), "kube-system kube-public kube-node-lease",
      .form = form_namespace, .strictness = STRICT_INVERSE },
    { CRASH_LOOP("ExcludeWorkloadSelector", SELECTOR, crash_loop.exclude_workload_selector),
      .strictness = STRICT_INVERSE },
    { CRASH_LOOP("ReconcileInterval", DURATION, crash_loop.reconcile_interval), "60s", .min = MSEC,
      .strictness = STRICT_NEVER },
    { CRASH_LOOP("RestoreOnChange", BOOL, crash_loop.restore_on_change), "yes", .strictness = STRICT_NEVER },
    { CRASH_LOOP("RetryAfter", DELAY, crash_loop.retry_after), "10m", .min = SECOND, .strictness = STRICT_NEVER },
    { CRASH_LOOP("Probation", DURATION, crash_loop.probation), "2m", .strictness = STRICT_NEVER },
    { CRASH_LOOP("MaxRetries", RATE, crash_loop.max_retries), "5/1m", .strictness = STRICT_NEVER },
    { CRASH_LOOP("MaxActions", RATE, max_actions), "10/1h", .strictness = STRICT_NEVER },
    { CRASH_LOOP("Allow", GUARDS, allow), .name = guard_name, .choices = LIFTABLE_FOR_WORKLOADS,
      .strictness = STRICT_NEVER },

    { STUCK_PODS("ExtraGrace", DURATION, stuck_pods.extra_grace), "60s" },
    { STUCK_PODS("OwnerKinds", LIST, stuck_pods.owner_kinds), "ReplicaSet Job", .form = form_identifier },
    { STUCK_PODS("NamespaceIncludeRegex", REGEX, stuck_pods.namespace_include_regex) },
    { STUCK_PODS("NamespaceExcludeRegex", REGEX, stuck_pods.namespace_exclude_regex), "^kube-system$",
      .strictness = STRICT_INVERSE },
    { STUCK_PODS("NamespaceIncludeSelector", SELECTOR, stuck_pods.namespace_include_selector) },
    { STUCK_PODS("NamespaceExcludeSelector", SELECTOR, stuck_pods.namespace_exclude_selector),
      .strictness = STRICT_INVERSE },
    { STUCK_PODS("PodExcludeSelector", SELECTOR, stuck_pods.pod_exclude_selector), .strictness = STRICT_INVERSE },
    { STUCK_PODS("MaxActions", RATE, max_actions), "200/30s", .strictness = STRICT_NEVER },
    { STUCK_PODS("Allow", GUARDS, allow), .name = guard_name, .choices = LIFTABLE_FOR_PODS,
      .strictness = STRICT_NEVER },

    { NODES("Reap", MASK, nodes.reap), "unreachable not-ready tainted", .name = reap_word },
    { NODES("NodeMinAge", DURATION, nodes.node_min_age), "30m" },
    { NODES("DeletionTimeout", DURATION, nodes.deletion_timeout), "15m" },
    { NODES("MinEmptyDuration", DURATION, nodes.min_empty_duration), "10m" },
    { NODES("NodeLabelSelector", SELECTOR, nodes.node_label_selector) },
    { NODES("ProtectionAnnotations", LIST, nodes.protection_annotations),
      "karpenter.sh/do-not-disrupt=true karpenter.sh/do-not-evict=true "
      "cluster-autoscaler.kubernetes.io/scale-down-disabled=true nodereaper.io/do-not-delete=true",
      .form = form_annotation, .strictness = STRICT_INVERSE },
    { NODES("ProtectionLabels", LIST, nodes.protection_labels), .form = form_label, .strictness = STRICT_INVERSE },
    { NODES("UnhealthyTaints", LIST, nodes.unhealthy_taints), .form = form_key },
    { NODES("EnableFinalizerCleanup", BOOL, nodes.enable_finalizer_cleanup), "yes", .strictness = STRICT_INVERSE },
    { NODES("RemovableFinalizers", LIST, nodes.removable_finalizers), .form = form_key },
    { NODES("FenceAfter", DELAY, nodes.fence_after), "" },
    { NODES("MaxFences", RATE, nodes.max_fences), "3/10m", .strictness = STRICT_NEVER },
    { NODES("MaxActions", RATE, max_actions), "1/10m", .strictness = STRICT_NEVER },
    { NODES("Allow", GUARDS, allow), .name = guard_name, .choices = LIFTABLE_FOR_NODES, .strictness = STRICT_NEVER },

    { REPAIR("NodeLabelSelector", SELECTOR, repair.node_label_selector) },
    { REPAIR("SilentFor", DURATION, repair.silent_for), "15m" },
    { REPAIR("StrandedFor", DURATION, repair.stranded_for), "1m" },
    { REPAIR("Conditions", LIST, repair.conditions), "Ready=False KernelDeadlock=True ReadonlyFilesystem=True",
      .form = form_condition },
    { REPAIR("SickFor", DURATION, repair.sick_for), "10m" },
    { REPAIR("DrainTimeout", DURATION, repair.drain_timeout), "15m", .min = SECOND, .strictness = STRICT_NEVER },
    /* It may hold a token. */
    { REPAIR("RebootCommand", COMMAND, repair.reboot_command), .secret = true, .strictness = STRICT_NEVER },
    { REPAIR("BootTimeout", DURATION, repair.boot_timeout), "20m", .min = SECOND, .strictness = STRICT_NEVER },
    { REPAIR("Probation", DURATION, repair.probation), "5m", .strictness = STRICT_NEVER },
    { REPAIR("MaxRepairs", RATE, repair.max_repairs), "2/24h", .strictness = STRICT_NEVER },
    { REPAIR("MaxFences", RATE, repair.max_fences), "3/10m", .strictness = STRICT_NEVER },
    { REPAIR("MaxActions", RATE, max_actions), "3/1h", .strictness = STRICT_NEVER },
    { REPAIR("Allow", GUARDS, allow), .name = guard_name, .choices = LIFTABLE_FOR_REPAIRS, .strictness = STRICT_NEVER },

    { FENCE("Clusters", LIST, clusters), .not_empty = true, .form = form_pattern },
    { FENCE("Nodes", LIST, nodes), .form = form_pattern },
    { FENCE("Level", COUNT, level), "1", .min = 1, .max = 9 },
    { FENCE("Agent", PROGRAM, agent), .form = form_program },
    /* Some agents take a token or a key among their options. */
    { FENCE("Options", LIST, options), .secret = true, .form = form_fence_option },
    { FENCE("PasswordFile", PATH, password_file) },
    { FENCE("Timeout", DURATION, timeout), "2m", .min = MSEC },

    { NOTIFY("Type", CHOICE, type), "slack", .name = notify_word },
    { NOTIFY("URL", STRING, url), .secret = true, .form = form_url },
    { NOTIFY("URLFile", PATH, url_file) },
    { NOTIFY("Clusters", LIST, clusters), .not_empty = true, .form = form_pattern },
    { NOTIFY("Namespaces", LIST, namespaces), .not_empty = true, .form = form_namespace },
    { NOTIFY("NamespaceSelector", SELECTOR, namespace_selector) },
    { NOTIFY("Actions", MASK, actions), .name = action_name, .preset_mask = actions_of_reapd },
    { NOTIFY("Results", MASK, results), "done dry-run withheld failed unknown", .name = result_name },
    { NOTIFY("Remind", DURATION, remind), "24h" },
    { NOTIFY("Report", CHOICE, report), "off", .name = report_word },
};

const Setting *setting_next(SectionType type, const Setting *previous) {
    for (size_t i = previous ? (size_t)(previous - settings) + 1 : 0; i < ELEMENTSOF(settings); i++)
        if (settings[i].sections & BIT(type))
            return &settings[i];
    return NULL;
}
