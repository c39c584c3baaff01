#include "report/notice.h"

#include <inttypes.h>

#include "base/host.h"
#include "base/text.h"
#include "report/audience.h"
#include "report/report.h"
#include "store/notes.h"

#define REMINDER_LINES 15

json_object *notice_new(const char *type, const char *cluster, const char *text) {
    json_object *notice = json_new_object();
    json_set_string(notice, "type", type);
    json_set_time(notice, "time", clock_wall());
    json_set_string(notice, "host", host_name().nodename);
    json_set_string(notice, "cluster", cluster);
    json_set_string(notice, "text", text);
    return notice;
}

static json_object *node_summary(json_object *node, Usec now) {
    json_object *summary = json_new_object();
    json_object *labels = json_get_object(node, "labels");
    Usec created = json_get_time(node, "created");
    json_set_count(summary, "age_seconds", created ? MAX(now - created, 0) / SECOND : -1);
    json_set_string(summary, "instance_type", json_get_string(labels, "node.kubernetes.io/instance-type"));
    json_set_string(summary, "zone", json_get_string(labels, "topology.kubernetes.io/zone"));
    return summary;
}

json_object *notice_for_record(const Record *record) {
    CLEANUP_FREE char *sentence = record_sentence(record);
    CLEANUP_FREE char *object = record_object(record);
    CLEANUP_FREE char *undo = record_undo_command(record);
    json_object *notice = notice_new("record", record->cluster, sentence);
    json_set_string(notice, "object", object);
    json_set_string(notice, "undo", undo);
    json_set(notice, "record", record_to_json(record));
    if (record->kind == KIND_NODE)
        json_set(notice, "node", node_summary(record->detail.node, record->time));
    return notice;
}

typedef struct Reminder {
    Store *store;
    const Config *config;
    const NotifyConfig *notify;
    Usec now;
    json_object *lines;
    int64_t held, paused;
} Reminder;

/* Nobody could end a hold in a cluster that is no longer configured. */
static bool reminds_of(const Reminder *reminder, const char *cluster, const char *namespace) {
    return (isempty(cluster) || config_find_cluster(reminder->config, cluster)) &&
           notify_wants_place(reminder->store, reminder->config, reminder->notify, cluster, namespace);
}

static int remind_of_hold(void *userdata, const Record *record) {
    Reminder *reminder = userdata;
    if (!reminds_of(reminder, record->cluster, record->namespace))
        return 0;
    reminder->held++;
    if (json_length(reminder->lines) >= REMINDER_LINES)
        return 0;
    CLEANUP_FREE char *object = record_object(record);
    CLEANUP_FREE char *lead = record_undo_lead(record);
    CLEANUP_FREE char *line =
        xasprintf("%s: %s, %s %s ago. %sreapctl restore %" PRId64, or_else(record->cluster, ""), object,
                  action_name(record->action), format_duration(reminder->now - record->time).text, lead, record->id);
    json_append(reminder->lines, json_new_string(line));
    return 0;
}

static void remind_of_pause(void *userdata, UNUSED const char *key, json_object *pause) {
    Reminder *reminder = userdata;
    Usec age = reminder->now - json_get_time_or(pause, "since", reminder->now);
    if (age < reminder->notify->remind || json_get_time_or(pause, "until", NEVER) <= reminder->now ||
        !reminds_of(reminder, json_get_string(pause, "cluster"), json_get_string(pause, "namespace")))
        return;
    reminder->paused++;
    if (json_length(reminder->lines) >= REMINDER_LINES)
        return;

    CLEANUP(record_freep) Record *record = record_new(ACTION_PAUSE, RESULT_DONE);
    record->cluster = xstrdup(json_get_string(pause, "cluster"));
    record->namespace = xstrdup(json_get_string(pause, "namespace"));
    record->kind = kind_parse(or_else(json_get_string(pause, "kind"), ""));
    record->name = xstrdup(json_get_string(pause, "name"));
    text_set(&record->actor, json_get_string(pause, "actor"));
    record->message = xasprintf("%s, %s ago", or_else(json_get_string(pause, "reason"), "no reason was given"),
                                format_duration(age).text);
    CLEANUP_FREE char *line = record_sentence(record);
    json_append(reminder->lines, json_new_string(line));
}

json_object *notice_for_reminder(Store *store, const Config *config, const NotifyConfig *notify, Usec now) {
    CLEANUP_JSON json_object *lines = json_new_array();
    Reminder reminder = { .store = store, .config = config, .notify = notify, .now = now, .lines = lines };
    int r = store_each_note(store, "", "pause", remind_of_pause, &reminder);
    RecordFilter held = {
        .held = true, .actions = notify->actions, .results = BIT(RESULT_DONE), .until = now - notify->remind
    };
    if (r >= 0 && notify->actions)
        r = store_each_record(store, &held, remind_of_hold, &reminder);
    if (r >= 0 && reminder.held + reminder.paused == 0)
        return NULL;

    Buffer text = { 0 };
    buffer_printf(&text, "Reminder: reapd still");
    if (reminder.held > 0)
        buffer_printf(&text, " holds %" PRId64 " object%s%s", reminder.held, plural(reminder.held),
                      reminder.paused > 0 ? " and" : "");
    if (reminder.paused > 0)
        buffer_printf(&text, " has %" PRId64 " pause%s", reminder.paused, plural(reminder.paused));
    buffer_printf(&text, " after more than %s. To see all: reapctl status", format_duration(notify->remind).text);
    CLEANUP_FREE char *why =
        r < 0 ? xasprintf("Reminder: reapd may still hold objects or have pauses, but it %s", store_read_error(store))
              : NULL;

    json_object *notice = notice_new("reminder", NULL, or_else(why, text.data));
    buffer_done(&text);
    json_set_integer(notice, "held", reminder.held);
    json_set_integer(notice, "paused", reminder.paused);
    json_set(notice, "lines", MOVE(lines));
    return notice;
}

json_object *notices_to_body(NotifyType type, json_object *notices, size_t *ret_used) {
    json_object *body = json_new_object();
    if (type == NOTIFY_WEBHOOK) {
        json_set_integer(body, "version", 1);
        json_set(body, "notices", json_object_get(notices));
        *ret_used = json_length(notices);
        return body;
    }
    CLEANUP_FREE char *text = slack_text(notices, ret_used);
    json_set_string(body, "text", text);
    json_set_bool(body, "unfurl_links", false);
    json_set_bool(body, "unfurl_media", false);
    return body;
}
