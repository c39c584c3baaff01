/* node_reaper.c: NodeReaper. */
#include <ctype.h>

#include "base/text.h"
#include "config/ini.h"
#include "import/original.h"

#define SELECTOR_VALUE "config.nodeLabelSelector"
#define EMPTY_WAIT "10m"

static char *lower_case(const char *text) {
    char *copy = xstrdup(text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static bool is_word_in(const char *text, const char *words) {
    CLEANUP_FREE char *lower = lower_case(text);
    return word_in(text_trim(lower), words);
}

/* Anything else is false. */
static bool is_true(const char *text) {
    return is_word_in(text, "true 1 yes on");
}

static char *boolean(const char *text) {
    return xstrdup(is_true(text) ? "yes" : "no");
}

/* An entry without = is dropped, and of a repeated key the last value counts. */
static char *pairs(const char *text) {
    CLEANUP_STRV char **entries = strv_split(text, ","), **list = NULL;
    CLEANUP_JSON json_object *map = json_new_object();
    json_object_iter member;

    STRV_FOREACH(entry, entries) {
        char *value = *entry, *key = strsep(&value, "=");
        if (value)
            json_set_string(map, text_trim(key), text_trim(value));
    }
    json_object_object_foreachC(map, member) {
        strv_addf(&list, "%s=%s", member.key, json_object_get_string(member.val));
    }
    return ini_join_list(list);
}

static const Option options[] = {
    { NULL, "DRY_RUN", "config.dryRun", "DryRun", boolean, .empty_counts = true },
    { NULL, "NODE_MIN_AGE", "config.nodeMinAge", "NodeMinAge", lower_case },
    { NULL, "DELETION_TIMEOUT", "config.deletionTimeout", "DeletionTimeout", lower_case },
    { NULL, "PROTECTION_ANNOTATIONS", "config.protectionAnnotations", "ProtectionAnnotations", pairs,
      .empty_counts = true },
    { NULL, "PROTECTION_LABELS", "config.protectionLabels", "ProtectionLabels", pairs },
    { NULL, "UNHEALTHY_TAINTS", "config.unhealthyTaints", "UnhealthyTaints" },
    { NULL, "ENABLE_FINALIZER_CLEANUP", "config.enableFinalizerCleanup", "EnableFinalizerCleanup", boolean,
      .empty_counts = true },
    { NULL, "REMOVABLE_FINALIZERS", "config.removableFinalizers", "RemovableFinalizers" },
    { NULL, "NODE_LABEL_SELECTOR", SELECTOR_VALUE, "NodeLabelSelector" },
    { NULL, NULL, SELECTOR_VALUE ".*" },
    { NULL, "CLUSTER_NAME", "config.clusterName" },
    { NULL, "LOG_LEVEL", "config.logLevel" },
    { NULL, "SLACK_WEBHOOK_URL", "slack.webhookUrl" },
    { NULL, NULL, "slack.enabled" },
    { NULL, NULL, "slack.existingSecret.*" },
    { NULL, "PROMETHEUS_ENABLED", "prometheus.enabled" },
    { NULL, "PROMETHEUS_URL", "prometheus.url" },
    { NULL, "PROMETHEUS_MIN_EMPTY_DURATION", "prometheus.minEmptyDuration" },
    { NULL, "PROMETHEUS_TIMEOUT", "prometheus.timeout" },
    { NULL, "PROMETHEUS_USERNAME", "prometheus.authentication.username" },
    { NULL, "PROMETHEUS_PASSWORD", "prometheus.authentication.password" },
    { NULL, NULL, "prometheus.authentication.enabled" },
    { NULL, NULL, "prometheus.authentication.existingSecret.name" },
    { NULL, NULL, "prometheus.authentication.existingSecret.*" },
    { NULL, NULL, "cronjob.*", .remark = "reapd watches all the time, or runs from a systemd timer with --once" },
    { NULL, "ENABLE_JSON_LOGS", "config.enableJsonLogs",
      .remark = "the journal has fields; LogFormat=json writes lines" },
    { NULL, "TEST_KUBE_CONTEXT_NAME", .remark = "see Kubeconfig and Context" },
};

/* The chart takes the selector as a map. */
static void convert_selector(Conversion *conversion, Section *rule) {
    CLEANUP_BUFFER Buffer terms = { 0 };
    const Item *last = NULL;

    ARRAY_FOREACH(item, conversion->source->items, conversion->source->n_items) {
        const char *key = startswith(item->name, SELECTOR_VALUE ".");
        if (!key)
            continue;
        if (!item->value)
            refuse(conversion, item, "its value is not in the file");
        buffer_printf(&terms, "%s=%s,", key, or_else(item->value, ""));
        last = item;
    }
    if (!last || given(conversion, "NODE_LABEL_SELECTOR"))
        return;

    CLEANUP_FREE char *distinct = pairs(terms.data);
    CLEANUP_STRV char **list = strv_split(distinct, " ");
    CLEANUP_FREE char *selector = strv_join(list, ",");
    put(conversion, rule, "NodeLabelSelector", selector, last);
}

/* A chart passes a secret on only if SWITCH is set. A variable needs no switch. */
static bool has_secret(Conversion *conversion, const char *variable, const char *chart_switch) {
    const Item *item = given(conversion, variable);
    return (item && item->origin == ORIGIN_VARIABLE) || is_true(given_text(conversion, chart_switch, ""));
}

static void convert_login(Conversion *conversion, Section *cluster, bool in_url) {
    const Item *user = given(conversion, "PROMETHEUS_USERNAME");
    bool from_secret = given(conversion, "prometheus.authentication.existingSecret.name");
    bool complete = from_secret || (user && given(conversion, "PROMETHEUS_PASSWORD"));
    if (!in_url && !(complete && has_secret(conversion, "PROMETHEUS_PASSWORD", "prometheus.authentication.enabled")))
        return;

    bool known = user && user->value && !from_secret;
    put(conversion, cluster, "PrometheusUser", known ? user->value : "CHANGE-ME", user);
    if (!known)
        note(conversion, "Set PrometheusUser; the name was kept with the password.");
    put_secret_file(conversion, cluster, "PrometheusPasswordFile", "prometheus-password", "Prometheus' password");
}

static void put_duration(Conversion *conversion, Section *section, const char *key, const char *name,
                         const char *preset) {
    CLEANUP_FREE char *text = lower_case(given_text(conversion, name, preset));
    put(conversion, section, key, text, given(conversion, name));
}

/* The original did not wait, but it looked only now and then. reapd would act between two pods of a rollout. */
static void wait_when_empty(Conversion *conversion, Section *rule) {
    put(conversion, rule, "MinEmptyDuration", EMPTY_WAIT, NULL);
    note(conversion, "MinEmptyDuration is " EMPTY_WAIT ", since reapd sees every moment in which a node is empty, "
                     "where the original looked only now and then.");
}

static void convert_prometheus(Conversion *conversion, Section *rule) {
    const Item *item = given(conversion, "PROMETHEUS_URL");
    CLEANUP_FREE char *url = xstrdup(given_text(conversion, "PROMETHEUS_URL", ""));
    if (!item)
        refuse(conversion, given(conversion, "PROMETHEUS_ENABLED"), "Prometheus is enabled, but has no URL");

    char *host = strstr(url, "://"), *login_end = strrchr(url, '@');
    if (host && login_end > host)
        text_setf(&url, "%.*s://%s", (int)(host - url), url, login_end + 1);
    while (endswith(url, "/"))
        url[strlen(url) - 1] = '\0';

    Section *cluster = cluster_section(conversion);
    put(conversion, cluster, "PrometheusURL", url, item);
    put_duration(conversion, cluster, "PrometheusTimeout", "PROMETHEUS_TIMEOUT", "30s");
    put_duration(conversion, rule, "MinEmptyDuration", "PROMETHEUS_MIN_EMPTY_DURATION", EMPTY_WAIT);
    if (rule->fields.policy.nodes.min_empty_duration < MINUTE)
        wait_when_empty(conversion, rule);
    convert_login(conversion, cluster, login_end);
    note(conversion, "PrometheusURL must be reachable from this host, which a Service's name is not. "
                     "While it is not, no node is removed.");
}

static void convert_slack(Conversion *conversion, const Section *rule) {
    Section *notify = draft_section(&conversion->draft, SECTION_NOTIFY, rule->fields.policy.name, rule->place);

    put(conversion, notify, "Type", "slack", NULL);
    put(conversion, notify, "Actions", "delete-node remove-finalizers", NULL);
    put(conversion, notify, "Remind", "0", NULL);
    put_secret_file(conversion, notify, "URLFile", "slack-url", "the Slack webhook's URL");
}

static void convert_log_level(Conversion *conversion) {
    CLEANUP_FREE char *level = lower_case(given_text(conversion, "LOG_LEVEL", "info"));
    if (is_word_in(level, "debug warning error critical"))
        put(conversion, draft_section(&conversion->draft, SECTION_DAEMON, NULL, "import"), "LogLevel",
            streq(text_trim(level), "critical") ? "error" : text_trim(level), NULL);
}

static void convert(Conversion *conversion) {
    Section *rule = rule_section(conversion, SECTION_NODES);
    const char *mode = given_text(conversion, "DRY_RUN", "false");

    put(conversion, rule, "DryRun", is_true(mode) ? "yes" : "no", NULL);
    if (!is_word_in(mode, "true 1 yes on false 0 no off"))
        note(conversion, "The value of %s is neither true nor false to the original, which takes that as live.",
             given(conversion, "DRY_RUN")->name);
    put(conversion, rule, "Reap", "unreachable not-ready tainted empty", NULL);
    put(conversion, rule, "MaxActions", "0", NULL);
    /* The usual four are the chart's defaults, not the program's. */
    if (!conversion->source->is_chart && !given(conversion, "PROTECTION_ANNOTATIONS"))
        put(conversion, rule, "ProtectionAnnotations", "", NULL);
    convert_selector(conversion, rule);
    convert_log_level(conversion);

    if (is_true(given_text(conversion, "PROMETHEUS_ENABLED", "")))
        convert_prometheus(conversion, rule);
    else
        wait_when_empty(conversion, rule);
    if (has_secret(conversion, "SLACK_WEBHOOK_URL", "slack.enabled"))
        convert_slack(conversion, rule);
}

const Original node_reaper = { "nodereaper", options, ELEMENTSOF(options), convert };
