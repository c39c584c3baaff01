#include "report/journal.h"

#include <inttypes.h>

#include "base/text.h"

static const JournalEvent actions_done[ACTION_COUNT] = {
    [ACTION_SCALE_DOWN] = { "scale-down", "206e32a4b91544f5a8328628f01f5730", LOG_NOTICE },
    [ACTION_SUSPEND] = { "suspend", "d76b6531c13a425f890ddd4cbf7c2149", LOG_NOTICE },
    [ACTION_FORCE_DELETE] = { "force-delete", "91b40bbde3774576a842d7a92521dbd1", LOG_NOTICE },
    [ACTION_DELETE_NODE] = { "delete-node", "22fb81209c2b4a53bb25e0f4ba3490f2", LOG_NOTICE },
    [ACTION_REMOVE_FINALIZERS] = { "remove-finalizers", "719e72f17d1f4caf84f765f7ee9e3e7a", LOG_NOTICE },
    [ACTION_FENCE] = { "fence", "ba00e65528584f8ca7cd91da901d9bc2", LOG_WARNING },
    [ACTION_CONFIRM_OFF] = { "confirm-off", "2ba097676c7a466380d3f69386ac9e92", LOG_NOTICE },
    [ACTION_TAINT] = { "taint", "d97ab51c00124642918b9241770413cd", LOG_NOTICE },
    [ACTION_UNTAINT] = { "untaint", "c1f0179c45c4409d9485c31058e127f9", LOG_NOTICE },
    [ACTION_POWER_ON] = { "power-on", "bbbcde1672bd4c92abbafaf8253a5a3f", LOG_NOTICE },
    [ACTION_RESTORE] = { "restore", "9ddea4fc05af4c5eb397ab63fe4c4307", LOG_NOTICE },
    [ACTION_PAUSE] = { "pause", "b2422a051b87443983b6a1273c1682d4", LOG_NOTICE },
    [ACTION_RESUME] = { "resume", "34253b39480a46fd907e09083dce07ac", LOG_NOTICE },
    [ACTION_CONFIGURE] = { "configure", "bea7b31a8bd84d60a502bf8d2125a615", LOG_INFO },
    [ACTION_FAILING] = { "failing", "7f0f4643abe24355acfd92ffbb8d3ba4", LOG_INFO },
    [ACTION_RECOVERED] = { "recovered", "668f11c2edaf472dab866d169c4cfb7f", LOG_INFO },
    [ACTION_CHANGED] = { "changed", "d66d0368feb9477c8ed78dbe18691bc7", LOG_INFO },
    [ACTION_RELEASED] = { "released", "77c9651ccf744e61994eba4b7ade982a", LOG_INFO },
};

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
    [ALERT_STORE_TROUBLE] = { "store-trouble", "029a6fb9ae024861836bc98e9af4b170", LOG_ERR },
    [ALERT_RELOAD_REFUSED] = { "reload-refused", "cbb19f70448e4b6cbb1bb94ea73c8453", LOG_ERR },
};

const JournalEvent *journal_event_of_record(ActionType action, Result result) {
    return result == RESULT_DONE ? &actions_done[action] : &other_results[result];
}

const JournalEvent *journal_event_of_alert(Alert alert) {
    return &alerts[alert];
}

void journal_record(const Record *record) {
    const JournalEvent *event = journal_event_of_record(record->action, record->result);
    CLEANUP_FREE char *sentence = record_sentence(record);
    CLEANUP_FREE char *id = record->id > 0 ? xasprintf("%" PRId64, record->id) : NULL;
    const LogField fields[] = {
        { "MESSAGE_ID", event->message_id },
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
    log_fields(event->priority, sentence, fields, ELEMENTSOF(fields));
}

void journal_alert(Alert alert, const char *cluster, const char *sentence) {
    const JournalEvent *event = journal_event_of_alert(alert);
    const LogField fields[] = {
        { "MESSAGE_ID", event->message_id },
        { "REAPD_CLUSTER", cluster },
        { "REAPD_ALERT", event->name },
    };
    log_fields(event->priority, sentence, fields, ELEMENTSOF(fields));
}
