/* config.h: validated settings. A Config never changes: a reload makes a new one, or fails and changes nothing. */
#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/regex.h"
#include "base/selector.h"
#include "model/vocabulary.h"

/* Unless noted, an unset string, list, selector or regex is NULL, and every path is absolute. */

typedef struct Rate {
    int64_t count; /* 0 is unlimited */
    Usec window;
} Rate;

typedef struct Share {
    int64_t value;
    bool percent;
} Share;

typedef struct DaemonConfig {
    char *state_directory, *control_socket, *cluster_directory, *metrics_listen;
    Usec history_retention; /* 0 keeps everything */
    int log_level;
    LogFormat log_format;
    bool capture_logs;
} DaemonConfig;

typedef struct ClusterConfig {
    char *name;
    char *kubeconfig, *context;
    char **servers, **namespaces;
    bool dry_run, events, leader_elect, crash_loop_policies;
    Usec sync_period;
    int64_t max_concurrent_actions;
    Share max_unhealthy;
    char *lease_namespace;
    char *prometheus_url, *prometheus_user, *prometheus_password_file, *prometheus_token_file;
    char *prometheus_ca_file, *prometheus_selector;
    Usec prometheus_timeout;
} ClusterConfig;

typedef enum PolicyType {
    POLICY_CRASH_LOOP,
    POLICY_STUCK_PODS,
    POLICY_NODES,
    POLICY_REPAIR,
} PolicyType;

typedef enum Correlation {
    CORRELATION_POD,
    CORRELATION_CONTAINER,
} Correlation;

/* The default of crashloop-operator, and so of a CrashLoopPolicy. */
#define ORIGINAL_WATCH_REASONS                                                                                         \
    "CrashLoopBackOff ImagePullBackOff ErrImagePull CreateContainerConfigError InvalidImageName RunContainerError"

typedef struct CrashLoopSettings {
    char **watch_reasons, **watch_termination_reasons;
    Usec restart_window, duration_threshold, min_failing, reconcile_interval;
    Usec retry_after, probation; /* the first is NEVER for off */
    Rate max_retries;
    int64_t restart_threshold, failed_jobs;
    bool all_replicas_failing, restore_on_change;
    Correlation failure_correlation;
    Mask targets; /* of Kind */
    Selector *namespace_selector, *exclude_workload_selector;
    char **exclude_namespaces;
} CrashLoopSettings;

typedef struct StuckPodsSettings {
    Usec extra_grace;
    char **owner_kinds;
    Regex *namespace_include_regex, *namespace_exclude_regex;
    Selector *namespace_include_selector, *namespace_exclude_selector, *pod_exclude_selector;
} StuckPodsSettings;

typedef enum Reap {
    REAP_UNREACHABLE,
    REAP_NOT_READY,
    REAP_TAINTED,
    REAP_EMPTY,
    REAP_FENCED,
} Reap;

typedef struct NodesSettings {
    Mask reap; /* of Reap */
    Usec node_min_age, deletion_timeout, min_empty_duration;
    Selector *node_label_selector;
    char **protection_annotations, **protection_labels; /* key=value */
    char **unhealthy_taints, **removable_finalizers;
    bool enable_finalizer_cleanup;
    Usec fence_after; /* NEVER is off */
    Rate max_fences;
} NodesSettings;

typedef struct RepairSettings {
    Selector *node_label_selector;
    Usec silent_for, stranded_for, sick_for;
    char **conditions; /* Type=Status */
    Usec drain_timeout, boot_timeout, probation;
    char **reboot_command;
    Rate max_repairs, max_fences;
} RepairSettings;

/* One [CrashLoop], [StuckPods], [Nodes] or [Repair] section, or a CrashLoopPolicy object. */
typedef struct Policy {
    char *name;
    PolicyType type;
    bool enabled, dry_run, approve;
    char *window;    /* see window.h */
    char **clusters; /* names or globs; NULL is all */
    Mask allow;      /* of Guard */
    Rate max_actions;
    char *object_uid; /* of the CrashLoopPolicy that it came from; NULL for a section */
    union {
        CrashLoopSettings crash_loop;
        StuckPodsSettings stuck_pods;
        NodesSettings nodes;
        RepairSettings repair;
    };
} Policy;

typedef struct FenceConfig {
    char *name;   /* a node, or a glob, unless it has nodes */
    char **nodes; /* names or globs of those for which it is a further device */
    int64_t level;
    char **clusters;
    char *agent, *password_file;
    char **options; /* key=value */
    Usec timeout;
} FenceConfig;

typedef enum NotifyType {
    NOTIFY_SLACK,
    NOTIFY_WEBHOOK,
} NotifyType;

typedef enum ReportPeriod {
    REPORT_OFF,
    REPORT_WEEKLY,
} ReportPeriod;

typedef struct NotifyConfig {
    char *name;
    NotifyType type;
    char *url, *url_file;
    char **clusters, **namespaces;
    Selector *namespace_selector;
    Mask actions, results;
    Usec remind; /* 0 is never */
    ReportPeriod report;
} NotifyConfig;

/* Each array is in name order. */
typedef struct Config {
    char *path;
    DaemonConfig daemon;
    ClusterConfig *clusters; /* sections, and the files in ClusterDirectory */
    Policy *policies;
    FenceConfig *fences;
    NotifyConfig *notifies;
    size_t n_clusters, n_policies, n_fences, n_notifies;
    char **warnings;     /* valid, but probably not what was meant */
    json_object *places; /* by section and key, the FILE:LINE of what is set */
} Config;

/* FLAG (which may be NULL), else $REAPD_CONFIG, else the installed file. */
const char *config_path(const char *flag);
/* The same text for every spelling of PATH. A link to the file differs, since it has drop-ins of its own. */
char *config_canonical_path(const char *path);
/* An error is "FILE:LINE: cause". Kubeconfigs are named here, not read. */
int config_load(const char *path, Config **ret, char **error);
/* Goes on after an error, and gives all of them. EXTRA, unless NULL, is read as if it were the drop-in NAME; without a
 * NAME, as the last one. */
int config_check(const char *path, const char *extra, const char *name, Config **ret, char ***ret_errors);
/* The same as config_load, as if ClusterDirectory already had a kubeconfig for the cluster NAME. */
int config_load_with_cluster(const char *path, const char *name, Config **ret, char **error);
/* Reads only [Daemon] and passes over what is wrong or unreadable elsewhere, so that reapctl still finds the
 * socket and the history while a file is broken. */
int config_load_daemon(const char *path, Config **ret, char **error);
void config_free(Config *config);
DEFINE_CLEANUP(Config *, config_free)

/* {"CrashLoop web.RestartThreshold": "10", ...}: every effective setting, with a digest in place of a secret. */
json_object *config_describe(const Config *config);
/* The same as an array of {section, key, value, secret, file, line}, in which a secret has no value. */
json_object *config_list(const Config *config);

bool config_names_cluster(char *const *patterns, const char *cluster);
const ClusterConfig *config_find_cluster(const Config *config, const char *name); /* NULL if there is none */
const char *policy_type_name(PolicyType type);                                    /* as its section is spelled */
const char *reap_name(Reap reap);

/* For policies that do not come from a file. policy_init gives the defaults; policy_set parses as a file would. */
void policy_init(Policy *policy, PolicyType type, const char *name);
int policy_set(Policy *policy, const char *key, const char *value, char **error);
void policy_done(Policy *policy);
