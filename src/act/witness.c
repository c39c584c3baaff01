#include "act/witness.h"

#include <inttypes.h>

#include "base/loop.h"
#include "base/text.h"
#include "prometheus/query.h"

#define SHORTEST_INTERVAL (2 * SECOND)
#define LONGEST_INTERVAL (2 * MINUTE)
#define LONGEST_RETRY (30 * SECOND)

/* The testimony about one span of time, which policies with the same MinEmptyDuration share. */
typedef struct Account {
    Witness *witness;
    Testimony testimony;
    uint64_t serial; /* of the inquiry that it came from */
    Inquiry *routine;
    Timer timer;
    SLIST_ENTRY(Account) link;
} Account;

struct Witness {
    const Cluster *cluster;
    char *settings;
    SLIST_HEAD(, Account) accounts;
    uint64_t serial;       /* of the last inquiry begun */
    uint64_t first_serial; /* of the first under the present settings */
    void (*heard)(void *userdata);
    void *userdata;
};

struct Inquiry {
    Witness *witness;
    Question *question;
    uint64_t serial;
    void (*done)(void *userdata);
    void *userdata;
};

static bool has_say(const Cluster *cluster, const Policy *policy) {
    return policy && policy->type == POLICY_NODES && cluster->config->prometheus_url && cluster->mode != MODE_REPLAY;
}

static Account *find_account(const Witness *witness, Usec span) {
    Account *account;
    SLIST_FOREACH(account, &witness->accounts, link)
        if (account->testimony.span == span)
            return account;
    return NULL;
}

static void log_change(const Witness *witness, const char *before) {
    const char *now = witness_error(witness);
    if (witness->cluster->mode != MODE_DAEMON || !before == !now)
        return;
    if (now)
        log_about(LOG_WARNING, witness->cluster->name, "no node is removed: %s", now);
    else
        log_about(LOG_INFO, witness->cluster->name, "Prometheus can tell again which nodes are in use");
}

static void on_answer(void *userdata, Testimony testimony) {
    CLEANUP_FREE Inquiry *inquiry = userdata;
    Witness *witness = inquiry->witness;
    Account *account = find_account(witness, testimony.span);

    if (account && inquiry->serial > account->serial && inquiry->serial >= witness->first_serial) {
        CLEANUP_FREE char *before = xstrdup(witness_error(witness));
        testimony_done(&account->testimony);
        account->testimony = testimony;
        account->serial = inquiry->serial;
        log_change(witness, before);
        witness->heard(witness->userdata);
    } else
        testimony_done(&testimony);
    inquiry->done(inquiry->userdata);
}

static Inquiry *inquire(Witness *witness, Usec span, void (*done)(void *userdata), void *userdata) {
    Inquiry *inquiry = NEW(Inquiry);
    *inquiry = (Inquiry){ .witness = witness, .serial = ++witness->serial, .done = done, .userdata = userdata };
    inquiry->question = prometheus_ask(witness->cluster->config, span, on_answer, inquiry);
    return inquiry;
}

void inquiry_cancel(Inquiry *inquiry) {
    if (inquiry)
        question_cancel(inquiry->question);
    free(inquiry);
}

Inquiry *witness_inquire(Witness *witness, const char *policy, void (*done)(void *userdata), void *userdata) {
    const Cluster *cluster = witness->cluster;
    witness_configure(witness);
    ARRAY_FOREACH(each, cluster->policies, cluster->n_policies)
        if (has_say(cluster, *each) && streq((*each)->name, policy))
            return inquire(witness, (*each)->nodes.min_empty_duration, done, userdata);
    return NULL;
}

static void schedule_routine(void *userdata) {
    Account *account = userdata;
    Usec span = account->testimony.span;
    Usec interval = span ? MIN(MAX(span / 5, SHORTEST_INTERVAL), LONGEST_INTERVAL) : LONGEST_RETRY;
    account->routine = NULL;
    if (account->witness->cluster->mode == MODE_DAEMON)
        timer_start(&account->timer, account->testimony.error ? MIN(interval, LONGEST_RETRY) : interval);
}

static void ask_routinely(void *userdata) {
    Account *account = userdata;
    /* A reload that took the URL away may not have come round to the witness yet. */
    if (account->witness->cluster->config->prometheus_url)
        account->routine = inquire(account->witness, account->testimony.span, schedule_routine, account);
    else
        schedule_routine(account);
}

static void forget(Witness *witness) {
    for (Account *account; (account = SLIST_FIRST(&witness->accounts));) {
        SLIST_REMOVE_HEAD(&witness->accounts, link);
        inquiry_cancel(account->routine);
        timer_done(&account->timer);
        testimony_done(&account->testimony);
        free(account);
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
        if (has_say(cluster, *policy))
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
        if (!has_say(cluster, *policy) || find_account(witness, (*policy)->nodes.min_empty_duration))
            continue;
        Account *account = NEW(Account);
        *account = (Account){
            .witness = witness,
            .testimony = { .span = (*policy)->nodes.min_empty_duration, .awaited = true },
            .timer = { .fire = ask_routinely, .userdata = account },
        };
        SLIST_INSERT_HEAD(&witness->accounts, account, link);
        ask_routinely(account);
    }
}

const Testimony *witness_testimony(const Witness *witness, const Policy *policy) {
    static const Testimony unasked = { .awaited = true };
    if (!has_say(witness->cluster, policy))
        return NULL;
    const Account *account = find_account(witness, policy->nodes.min_empty_duration);
    return account ? &account->testimony : &unasked;
}

bool witness_in_use(const Witness *witness) {
    return !SLIST_EMPTY(&witness->accounts);
}

bool witness_awaited(const Witness *witness) {
    const Account *account;
    SLIST_FOREACH(account, &witness->accounts, link)
        if (account->testimony.awaited)
            return true;
    return false;
}

const char *witness_error(const Witness *witness) {
    const Account *account;
    SLIST_FOREACH(account, &witness->accounts, link)
        if (account->testimony.error)
            return account->testimony.error;
    return NULL;
}

Witness *witness_new(const Cluster *cluster, void (*heard)(void *userdata), void *userdata) {
    Witness *witness = NEW(Witness);
    *witness = (Witness){ .cluster = cluster, .heard = heard, .userdata = userdata };
    return witness;
}

void witness_free(Witness *witness) {
    forget(witness);
    free(witness->settings);
    free(witness);
}
