#include "report/journal.h"

#include <inttypes.h>

#include "base/text.h"

static const JournalEvent other_results[RESULT_COUNT] = {
    [RESULT_DRY_RUN] = { "dry-run", "dd14602731df445ea8f376ae87ddc602", LOG_NOTICE },
    [RESULT_WITHHELD] = { "withheld", "7800e7eb77aa4a3a8a4f8ada0e095910", LOG_WARNING },
    [RESULT_FAILED] = { "failed", "6edbfbc659b94ff392b97b3c6a0f4bec", LOG_ERR },
    [RESULT_UNKNOWN] = { "unknown", "26eb6532a21e4c26a1ea97884a8e126d", LOG_WARNING },
};

static const JournalEvent alerts[ALERT_COUNT] = {
    [ALERT_CLUSTER_LOST] = { "cluster-lost", "5221747d45ee4d979663269592e437ac", LOG_ERR },
    [ALERT_CLUSTER_BACK] = { "cluster-back", "b340e5674f1d405eb82cd73534af248f", LOG_NOTICE },
    [ALERT_WRONG_CLUSTER] = { "wrong-cluster", "0510e98b3b934ac59aeb020bb096134e", LOG_ERR },
    [ALERT_CREDENTIAL_EXPIRY] = { "credential-expiry", "cadd420152374b8aa785fd145776ccbd", LOG_WARNING },
    [ALERT_STRANDED_PODS] = { "stranded-pods", "6d6ed0ec2ffb48d9b21c911331eae2e5", LOG_WARNING },
    [ALERT_UNFINISHED] = { "unfinished", "fac23ba3e62d4b5cba2972e18f648385", LOG_WARNING },
    [ALERT_INCIDENT] = { "incident", "3b5999d4ad3845c2a44455b2f84ab877", LOG_WARNING },
    [ALERT_INCIDENT_OVER] = { "incident-over", "9cc0571e7c09411189267eb76d82038e", LOG_NOTICE },
    [ALERT_STORE_TROUBLE] = { "store-trouble", "029a6fb9ae024861836bc98e9af4b170", LOG_ERR },
    [ALERT_RELOAD_REFUSED] = { "reload-refused", "cbb19f70448e4b6cbb1bb94ea73c8453", LOG_ERR },
};

JournalEvent journal_event_of_record(ActionType action, Result result) {
    const ActionInfo *info = action_info(action);
    int priority = info->traits & (CUTS_POWER | GIVES_UP) ? LOG_WARNING : LOG_NOTICE;
    if (info->routine || (info->traits & (OBSERVES | REPEATS)))
        priority = LOG_INFO;
    return result == RESULT_DONE ? (JournalEvent){ info->name, info->message_id, priority } : other_results[result];
}

JournalEvent journal_event_of_alert(Alert alert) {
    return alerts[alert];
}

void journal_record(const Record *record) {
    JournalEvent event = journal_event_of_record(record->action, record->result);
    CLEANUP_FREE char *sentence = record_sentence(record);
    CLEANUP_FREE char *id = record->id > 0 ? xasprintf("%" PRId64, record->id) : NULL;
    const LogField fields[] = {
        { "MESSAGE_ID", event.message_id },
        { "REAPD_RECORD", id },
        { "REAPD_CLUSTER", record->cluster },
        { "REAPD_KIND", kind_info(record->kind)->name },
        { "REAPD_NAMESPACE", record->namespace },
        { "REAPD_NAME", record->name },
        { "REAPD_ACTION", action_name(record->action) },
        { "REAPD_RESULT", result_name(record->result) },
        { "REAPD_POLICY", record->policy },
        { "REAPD_REASON", record->reason },
        { "REAPD_GUARD", guard_name(record->guard) },
        { "REAPD_ACTOR", record->actor },
    };
    log_fields(event.priority, sentence, fields, ELEMENTSOF(fields));
}

void journal_alert(Alert alert, const char *cluster, const char *sentence) {
    JournalEvent event = journal_event_of_alert(alert);
    const LogField fields[] = {
        { "MESSAGE_ID", event.message_id },
        { "REAPD_CLUSTER", cluster },
        { "REAPD_ALERT", event.name },
    };
    log_fields(event.priority, sentence, fields, ELEMENTSOF(fields));
}
