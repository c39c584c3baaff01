/* events.h: Kubernetes Events about one cluster's records. Best effort: an Event is never retried, and when too
 * many wait, the oldest is dropped. */
#pragma once

#include "kube/client.h"
#include "store/history.h"

typedef struct EventQueue {
    char *cluster;
    KubeClient *client;
    json_object *waiting;
    struct EventSlot {
        struct EventQueue *queue;
        KubeCall *call;
    } slots[2]; /* for those in flight */
    bool failing;
} EventQueue;

json_object *event_new(const Record *record, const char *reason, const char *message); /* on its object */
json_object *event_for_record(const Record *record);                                   /* NULL if it gets none */

EventQueue *event_queue_new(const char *cluster, KubeClient *client);
void event_queue_free(void *item);                           /* cancels what is in flight */
void event_queue_add(EventQueue *queue, json_object *event); /* takes it over, and takes NULL */
bool event_queue_idle(const EventQueue *queue);
