#include "judge/witness.h"

#include <inttypes.h>

#include "base/loop.h"
#include "base/text.h"
#include "prometheus/query.h"

#define SHORTEST_INTERVAL (2 * SECOND)
#define LONGEST_INTERVAL (2 * MINUTE)
#define LONGEST_RETRY (30 * SECOND)

/* The usage about one span of time, which policies with the same MinEmptyDuration share. */
typedef struct SpanUsage {
    Witness *witness;
    NodeUsage usage;
    uint64_t serial; /* of the query that it came from */
    WitnessQuery *routine;
    Timer timer;
    SLIST_ENTRY(SpanUsage) link;
} SpanUsage;

struct Witness {
    const Cluster *cluster;
    bool repeats;
    char *settings;
    SLIST_HEAD(, SpanUsage) entries;
    uint64_t serial;       /* of the last query begun */
    uint64_t first_serial; /* of the first under the present settings */
    void (*answered)(void *userdata);
    void *userdata;
};

struct WitnessQuery {
    Witness *witness;
    UsageRequest *request;
    uint64_t serial;
    void (*done)(void *userdata);
    void *userdata;
};

static bool is_asked(const Cluster *cluster, const Policy *policy) {
    return policy && policy->type == POLICY_NODES && cluster->config->prometheus_url && cluster->client;
}

static SpanUsage *find_entry(const Witness *witness, Usec span) {
    SpanUsage *entry;
    SLIST_FOREACH(entry, &witness->entries, link)
        if (entry->usage.span == span)
            return entry;
    return NULL;
}

static void log_change(const Witness *witness, const char *before) {
    const char *now = witness_error(witness);
    if (!witness->repeats || !before == !now)
        return;
    if (now)
        log_about(LOG_WARNING, witness->cluster->name, "no node is removed: %s", now);
    else
        log_about(LOG_INFO, witness->cluster->name, "Prometheus can tell again which nodes are in use");
}

static void on_answer(void *userdata, NodeUsage usage) {
    CLEANUP_FREE WitnessQuery *query = userdata;
    Witness *witness = query->witness;
    SpanUsage *entry = find_entry(witness, usage.span);

    if (entry && query->serial > entry->serial && query->serial >= witness->first_serial) {
        CLEANUP_FREE char *before = xstrdup(witness_error(witness));
        node_usage_done(&entry->usage);
        entry->usage = usage;
        entry->serial = query->serial;
        log_change(witness, before);
        witness->answered(witness->userdata);
    } else
        node_usage_done(&usage);
    query->done(query->userdata);
}

static WitnessQuery *ask(Witness *witness, Usec span, void (*done)(void *userdata), void *userdata) {
    WitnessQuery *query = NEW(WitnessQuery);
    *query = (WitnessQuery){ .witness = witness, .serial = ++witness->serial, .done = done, .userdata = userdata };
    query->request = prometheus_ask(witness->cluster->config, span, on_answer, query);
    return query;
}

void witness_cancel(WitnessQuery *query) {
    if (query)
        usage_request_cancel(query->request);
    free(query);
}

WitnessQuery *witness_ask(Witness *witness, const char *policy, void (*done)(void *userdata), void *userdata) {
    const Cluster *cluster = witness->cluster;
    witness_configure(witness);
    ARRAY_FOREACH(each, cluster->policies, cluster->n_policies)
        if (is_asked(cluster, *each) && streq((*each)->name, policy))
            return ask(witness, (*each)->nodes.min_empty_duration, done, userdata);
    return NULL;
}

static void schedule_routine(void *userdata) {
    SpanUsage *entry = userdata;
    Usec span = entry->usage.span;
    Usec interval = span ? MIN(MAX(span / 5, SHORTEST_INTERVAL), LONGEST_INTERVAL) : LONGEST_RETRY;
    entry->routine = NULL;
    if (entry->witness->repeats)
        timer_start(&entry->timer, entry->usage.error ? MIN(interval, LONGEST_RETRY) : interval);
}

static void ask_routinely(void *userdata) {
    SpanUsage *entry = userdata;
    /* A reload that took the URL away may not have come round to the witness yet. */
    if (entry->witness->cluster->config->prometheus_url)
        entry->routine = ask(entry->witness, entry->usage.span, schedule_routine, entry);
    else
        schedule_routine(entry);
}

static void forget(Witness *witness) {
    for (SpanUsage *entry; (entry = SLIST_FIRST(&witness->entries));) {
        SLIST_REMOVE_HEAD(&witness->entries, link);
        witness_cancel(entry->routine);
        timer_done(&entry->timer);
        node_usage_done(&entry->usage);
        free(entry);
    }
    witness->first_serial = witness->serial + 1;
}

static char *describe_settings(const Cluster *cluster) {
    const ClusterConfig *config = cluster->config;
    const char *const parts[] = {
        config->prometheus_url,        config->prometheus_user,    config->prometheus_password_file,
        config->prometheus_token_file, config->prometheus_ca_file, config->prometheus_selector,
    };
    Buffer text = { 0 };
    ARRAY_FOREACH(part, parts, ELEMENTSOF(parts))
        buffer_printf(&text, "%s\n", or_else(*part, ""));
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if (is_asked(cluster, *policy))
            buffer_printf(&text, "%" PRId64 " ", (*policy)->nodes.min_empty_duration);
    return buffer_take(&text);
}

void witness_configure(Witness *witness) {
    const Cluster *cluster = witness->cluster;
    CLEANUP_FREE char *settings = describe_settings(cluster);
    if (streq(settings, witness->settings))
        return;
    text_set(&witness->settings, settings);
    forget(witness);

    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        if (!is_asked(cluster, *policy) || find_entry(witness, (*policy)->nodes.min_empty_duration))
            continue;
        SpanUsage *entry = NEW(SpanUsage);
        *entry = (SpanUsage){
            .witness = witness,
            .usage = { .span = (*policy)->nodes.min_empty_duration, .awaited = true },
            .timer = { .fire = ask_routinely, .userdata = entry },
        };
        SLIST_INSERT_HEAD(&witness->entries, entry, link);
        ask_routinely(entry);
    }
}

const NodeUsage *witness_usage(const Witness *witness, const Policy *policy) {
    static const NodeUsage unasked = { .awaited = true };
    if (!is_asked(witness->cluster, policy))
        return NULL;
    const SpanUsage *entry = find_entry(witness, policy->nodes.min_empty_duration);
    return entry ? &entry->usage : &unasked;
}

bool witness_in_use(const Witness *witness) {
    return !SLIST_EMPTY(&witness->entries);
}

bool witness_awaited(const Witness *witness) {
    const SpanUsage *entry;
    SLIST_FOREACH(entry, &witness->entries, link)
        if (entry->usage.awaited)
            return true;
    return false;
}

const char *witness_error(const Witness *witness) {
    const SpanUsage *entry;
    SLIST_FOREACH(entry, &witness->entries, link)
        if (entry->usage.error)
            return entry->usage.error;
    return NULL;
}

Witness *witness_new(const Cluster *cluster, bool repeats, void (*answered)(void *userdata), void *userdata) {
    Witness *witness = NEW(Witness);
    *witness = (Witness){ .cluster = cluster, .repeats = repeats, .answered = answered, .userdata = userdata };
    return witness;
}

void witness_free(Witness *witness) {
    forget(witness);
    free(witness->settings);
    free(witness);
}
