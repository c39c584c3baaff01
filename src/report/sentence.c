/* A record in words: what happened and to what, why, and the next step. */
#include <inttypes.h>

#include "base/text.h"
#include "report/report.h"

static bool names_object(const Record *record) {
    return record->kind != KIND_NONE && !isempty(record->name);
}

char *record_object(const Record *record) {
    char *text = object_spelling(record->kind, record->namespace, record->name);
    return text ? text : xstrdup("-");
}

static void add_object(Buffer *text, const Record *record) {
    const KindInfo *kind = kind_info(record->kind);
    if (record->action == ACTION_CONFIGURE)
        buffer_printf(text, "the configuration");
    else if (record->kind == KIND_NODE || record->kind == KIND_NAMESPACE)
        buffer_printf(text, "%s %s", record->kind == KIND_NODE ? "node" : "namespace", or_else(record->name, ""));
    else if (names_object(record))
        buffer_printf(text, "%s %s%s%s", record->kind == KIND_POD ? "pod" : kind->name, or_else(record->namespace, ""),
                      isempty(record->namespace) ? "" : "/", record->name);
    else if (!isempty(record->namespace))
        buffer_printf(text, "namespace %s", record->namespace);
    else
        buffer_printf(text, isempty(record->cluster) ? "all clusters" : "the whole cluster");
}

static void add_replicas(Buffer *text, const Record *record) {
    int64_t restored = record->detail.replicas;
    if (record->action == ACTION_SCALE_DOWN && record->previous_replicas >= 0)
        buffer_printf(text, " from %" PRId32 " replica%s to 0", record->previous_replicas,
                      plural(record->previous_replicas));
    else if (record->action == ACTION_SCALE_DOWN)
        buffer_printf(text, " to 0 replicas");
    else if (record->action == ACTION_RESTORE && restored > 0)
        buffer_printf(text, " to %" PRId64 " replica%s", restored, plural(restored));
    else if (record->action == ACTION_RETRY && restored > 0)
        buffer_printf(text, " with %" PRId64 " replica%s", restored, plural(restored));
}

static void add_verb(Buffer *text, const Record *record, const ActionInfo *info) {
    switch (record->result) {
    case RESULT_DRY_RUN:
        buffer_printf(text, "would %s ", info->verb.to_do);
        break;
    case RESULT_WITHHELD:
        buffer_printf(text, "not %s ", info->verb.doing);
        break;
    case RESULT_FAILED:
        buffer_printf(text, "failed to %s ", info->verb.to_do);
        break;
    case RESULT_UNKNOWN:
        buffer_printf(text, "may have %s ", info->verb.did);
        break;
    default:
        buffer_printf(text, "%s ", record->detail.planned ? "planned a pause of" : info->verb.did);
    }
}

/* Ends the sentence so far, and starts another. */
static void add_sentence(Buffer *text, const char *lead, const char *rest) {
    if (!isempty(rest))
        buffer_printf(text, "%s %s%s", endswith(text->data, ".") ? "" : ".", lead, rest);
}

static char *command_for(const char *verb, const Record *record) {
    Buffer command = { 0 };
    buffer_printf(&command, "reapctl %s", verb);
    if (names_object(record) && record->kind != KIND_NAMESPACE)
        buffer_printf(&command, " %s/%s", kind_info(record->kind)->label, record->name);
    const char *namespace = record->kind == KIND_NAMESPACE ? record->name : record->namespace;
    if (!isempty(namespace))
        buffer_printf(&command, " -n %s", namespace);
    if (!isempty(record->cluster))
        buffer_printf(&command, " --cluster %s", record->cluster);
    return buffer_take(&command);
}

static char *restore_command(const Record *record, int64_t id) {
    return id > 0 ? xasprintf("reapctl restore %" PRId64, id) : command_for("restore", record);
}

char *record_undo_command(const Record *record) {
    bool may_be_done = record->result == RESULT_UNKNOWN && !record_is_open(record);
    Undo undo = record->result == RESULT_DONE || may_be_done ? action_info(record->action)->undo : UNDO_NONE;
    if (undo == UNDO_BY_RESTORE || (undo == UNDO_WHILE_HELD && record->held))
        return restore_command(record, record->id);
    if (undo == UNDO_ITS_HOLD && record->detail.hold)
        return restore_command(record, record->detail.hold);
    return undo == UNDO_BY_RESUME ? command_for(record->detail.planned ? "resume --planned" : "resume", record) : NULL;
}

char *record_undo_lead(const Record *record) {
    const char *host = record->detail.host;
    return xasprintf("To %s%s%s: ",
                     record->detail.planned           ? "cancel it"
                     : record->action == ACTION_PAUSE ? "resume"
                                                      : "restore it",
                     host ? ", on " : "", or_else(host, ""));
}

const char *record_actor_to_name(const Record *record) {
    /* The message of a release names it already. */
    bool named = isempty(record->actor) || streq(record->actor, "reapd") || record->action == ACTION_RELEASED;
    return named ? NULL : record->actor;
}

char *record_sentence(const Record *record) {
    const ActionInfo *info = action_info(record->action);
    Buffer text = { 0 };
    if (!isempty(record->cluster))
        buffer_printf(&text, "%s: ", record->cluster);
    if (info->verb.did)
        add_verb(&text, record, info);
    add_object(&text, record);
    add_replicas(&text, record);
    buffer_printf(&text, "%s", or_else(info->after, ""));

    if (record->result == RESULT_DRY_RUN)
        buffer_printf(&text, " (dry run)");
    if (record->result == RESULT_WITHHELD && record->guard != GUARD_NONE)
        buffer_printf(&text, " (guard %s)", guard_name(record->guard));
    if (record_actor_to_name(record))
        buffer_printf(&text, info->verb.did ? ", at %s's request" : " (%s)", record->actor);
    if (!isempty(record->message))
        buffer_printf(&text, ": %s", record->message);

    const char *finding = record->detail.finding;
    if (record->result != RESULT_DONE && !streq(finding, record->message))
        add_sentence(&text, "Why it was due: ", finding);
    if (record_is_open(record))
        add_sentence(&text, "", "reapd leaves it alone until it has read what became of the request");
    add_sentence(&text, "Next: ", record->detail.advice);
    CLEANUP_FREE char *undo = record_undo_command(record);
    CLEANUP_FREE char *lead = record_undo_lead(record);
    add_sentence(&text, lead, undo);
    return buffer_take(&text);
}
