#include "report/events.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "base/uid.h"
#include "config/crd.h"
#include "report/report.h"

#define QUEUE_LIMIT 512
#define MESSAGE_LIMIT 1024
#define EVENT_TIMEOUT (5 * SECOND)

static const char *event_reason(const Record *record) {
    if (record->action == ACTION_RESTORE && !kind_is_workload(record->kind))
        return NULL;
    if (record->result == RESULT_DRY_RUN)
        return action_info(record->action)->event.dry_run;
    return record->result == RESULT_DONE ? action_info(record->action)->event.done : NULL;
}

static char *event_message(const Record *record) {
    const char *advice = record->detail.for_team;
    if (record->action == ACTION_RETRY_FAILED)
        return xasprintf("Retry %" PRId64 " failed with %s. %s", record->detail.retry, record->reason,
                         or_else(advice, ""));
    /* Alerts that were written for crashloop-operator match these words. */
    if (action_does(record->action, STOPS_WORKLOAD))
        return xasprintf("%s%s %s %s/%s: pods failing with %s (policy: %s)%s%s",
                         record->result == RESULT_DRY_RUN ? "[DRY RUN] " : "",
                         record->action == ACTION_SUSPEND ? "Suspended" : "Scaled down", kind_info(record->kind)->name,
                         or_else(record->namespace, ""), record->name, or_else(record->reason, "an unknown reason"),
                         or_else(record->policy, "none"), advice ? ". " : "", or_else(advice, ""));

    Record local = *record;
    local.cluster = NULL;
    return record_sentence(&local);
}

static json_object *involved_object(const Record *record) {
    json_object *object = json_new_object();
    const char *policy_uid = record->detail.policy_uid;
    const KindInfo *kind = kind_info(record->kind);
    json_set_string(object, "apiVersion", policy_uid ? POLICY_API_VERSION : kind->api_version);
    json_set_string(object, "kind", policy_uid ? POLICY_KIND : kind->name);
    json_set_string(object, "name", policy_uid ? record->policy : record->name);
    json_set_string(object, "uid", policy_uid ? policy_uid : record->uid);
    if (!policy_uid && kind->namespaced)
        json_set_string(object, "namespace", record->namespace);
    return object;
}

json_object *event_new(const Record *record, const char *reason, const char *message) {
    json_object *event = json_new_object();
    json_set_string(event, "apiVersion", "v1");
    json_set_string(event, "kind", "Event");
    json_object *object = json_set(event, "involvedObject", involved_object(record));
    json_object *metadata = json_set(event, "metadata", json_new_object());
    CLEANUP_FREE char *name = xasprintf("reapd.%s", format_uid(uid_random()).text);
    json_set_string(metadata, "name", name);
    json_set_string(metadata, "namespace", or_else(json_get_string(object, "namespace"), "default"));

    CLEANUP_FREE char *printable = text_printable(message);
    CLEANUP_FREE char *bounded = text_utf8(printable, strlen(printable), MESSAGE_LIMIT);
    json_set_string(event, "message", bounded);
    json_set_string(event, "reason", reason);
    json_set_string(event, "type", action_does(record->action, BRINGS_BACK) ? "Normal" : "Warning");
    json_set_string(event, "action", "Reconcile");
    json_set_string(event, "reportingComponent", "reapd");
    json_set_string(json_set(event, "source", json_new_object()), "component", "reapd");
    json_set_time(event, "firstTimestamp", record->time);
    json_set_time(event, "lastTimestamp", record->time);
    json_set_integer(event, "count", 1);
    return event;
}

json_object *event_for_record(const Record *record) {
    const char *reason = event_reason(record);
    if (!reason || record->kind == KIND_NONE || isempty(record->name))
        return NULL;
    CLEANUP_FREE char *message = event_message(record);
    return event_new(record, reason, message);
}

static void send_waiting(EventQueue *queue);

static void posted(void *userdata, const KubeReply *reply) {
    struct EventSlot *slot = userdata;
    EventQueue *queue = slot->queue;
    slot->call = NULL;
    if (reply->error)
        log_about(queue->failing ? LOG_DEBUG : LOG_WARNING, queue->cluster,
                  "cannot create an Event: %s. Actions are not affected; Events=no stops the attempts", reply->error);
    queue->failing = reply->error;
    send_waiting(queue);
}

static void send_waiting(EventQueue *queue) {
    ARRAY_FOREACH(slot, queue->slots, ELEMENTSOF(queue->slots)) {
        if (slot->call || json_length(queue->waiting) == 0)
            continue;
        json_object *event = json_object_array_get_idx(queue->waiting, 0);
        CLEANUP_FREE char *namespace = text_url_encode(json_get_metadata(event, "namespace"));
        CLEANUP_FREE char *path = xasprintf("/api/v1/namespaces/%s/events?fieldManager=reapd", namespace);
        slot->queue = queue;
        slot->call = kube_request(queue->client, &(KubeRequest){ .method = "POST",
                                                                 .path = path,
                                                                 .body = event,
                                                                 .timeout = EVENT_TIMEOUT,
                                                                 .done = posted,
                                                                 .userdata = slot });
        json_object_array_del_idx(queue->waiting, 0, 1);
    }
}

EventQueue *event_queue_new(const char *cluster, KubeClient *client) {
    EventQueue *queue = NEW(EventQueue);
    *queue = (EventQueue){ .cluster = xstrdup(cluster), .client = client, .waiting = json_new_array() };
    return queue;
}

void event_queue_free(void *item) {
    EventQueue *queue = item;
    ARRAY_FOREACH(slot, queue->slots, ELEMENTSOF(queue->slots))
        kube_cancel(slot->call);
    json_object_put(queue->waiting);
    free(queue->cluster);
    free(queue);
}

void event_queue_add(EventQueue *queue, json_object *event) {
    if (!event)
        return;
    if (json_length(queue->waiting) >= QUEUE_LIMIT)
        json_object_array_del_idx(queue->waiting, 0, 1);
    json_append(queue->waiting, event);
    send_waiting(queue);
}

bool event_queue_idle(const EventQueue *queue) {
    ARRAY_FOREACH(slot, queue->slots, ELEMENTSOF(queue->slots))
        if (slot->call)
            return false;
    return true;
}
