/* notes.h: small JSON values that outlive the process, by cluster, topic and key. The cluster "" is the daemon. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Both see what store_remember has queued. store_get_note gives -ENOENT if there is no such note.
 * store_each_note is for topics whose values are objects. */
int store_each_note(Store *store, const char *cluster, const char *topic,
                    void (*visit)(void *userdata, const char *key, json_object *value), void *userdata);
int store_get_note(Store *store, const char *cluster, const char *topic, const char *key, json_object **ret);
/* The saved notes of all clusters whose value has MEMBER. */
int store_each_note_with(Store *store, const char *topic, const char *member,
                         void (*visit)(void *userdata, const char *cluster, json_object *value), void *userdata);

/* Inside a job. A NULL value deletes the note. */
int store_put_note(Store *store, const char *cluster, const char *topic, const char *key, json_object *value);

/* The same with the next commit, insisting. Takes VALUE over; a later value for the same key replaces one that is
 * still queued. Does nothing under STORE_READ. */
void store_remember(Store *store, const char *cluster, const char *topic, const char *key, json_object *value);
