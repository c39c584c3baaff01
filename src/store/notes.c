#include "store/notes.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "store/internal.h"

/* While the disk refuses, this many different notes wait for it. */
#define QUEUED_NOTES_LIMIT 50000

typedef struct QueuedNote {
    char *path;
    Store *store;
    char *cluster, *topic, *key;
    json_object *value;
    StoreJob job;
} QueuedNote;

static char *note_path(const char *cluster, const char *topic, const char *key) {
    return xasprintf("%s\n%s\n%s", cluster, topic, key);
}

static QueuedNote *find_queued(const Store *store, const char *cluster, const char *topic, const char *key) {
    CLEANUP_FREE char *path = note_path(cluster, topic, key);
    return set_get(&store->queued_notes, path);
}

static int fail_to_parse(Store *store, const char *cluster, const char *topic, const char *key) {
    return sql_unreadable(store, "the note with cluster \"%s\", topic \"%s\" and key \"%s\" is damaged", cluster, topic,
                          key);
}

typedef struct NoteWalk {
    Store *store;
    const char *cluster, *topic;
    void (*visit)(void *userdata, const char *key, json_object *value);
    void *userdata;
    json_object *queued; /* key to value, as the walk began */
} NoteWalk;

static int visit_note(void *userdata, sqlite3_stmt *row) {
    NoteWalk *walk = userdata;
    if (json_object_object_get_ex(walk->queued, sql_text(row, 0), NULL))
        return 0;
    CLEANUP_JSON json_object *value = sql_json(row, 1);
    if (!json_object_is_type(value, json_type_object))
        return fail_to_parse(walk->store, walk->cluster, walk->topic, sql_text(row, 0));
    walk->visit(walk->userdata, sql_text(row, 0), value);
    return 0;
}

int store_each_note(Store *store, const char *cluster, const char *topic,
                    void (*visit)(void *userdata, const char *key, json_object *value), void *userdata) {
    CLEANUP_JSON json_object *queued = json_new_object();
    QueuedNote *note = NULL;
    SET_FOREACH(note, &store->queued_notes)
        if (streq(note->cluster, cluster) && streq(note->topic, topic))
            json_set(queued, note->key, json_object_get(note->value));

    NoteWalk walk = { store, cluster, topic, visit, userdata, queued };
    int r = sql_each(store, "SELECT key, value FROM notes WHERE cluster = ? AND topic = ?",
                     VALUES(TEXT(cluster), TEXT(topic)), visit_note, &walk);
    if (r < 0)
        return r;
    json_object_object_foreach(queued, key, value) {
        if (value)
            visit(userdata, key, value);
    }
    return 0;
}

static int visit_with_cluster(void *userdata, sqlite3_stmt *row) {
    const NoteWalk *walk = userdata;
    CLEANUP_JSON json_object *value = sql_json(row, 2);
    if (!json_object_is_type(value, json_type_object))
        return fail_to_parse(walk->store, sql_text(row, 0), walk->topic, sql_text(row, 1));
    walk->visit(walk->userdata, sql_text(row, 0), value);
    return 0;
}

int store_each_note_with(Store *store, const char *topic, const char *member,
                         void (*visit)(void *userdata, const char *cluster, json_object *value), void *userdata) {
    /* A search of the text spares parsing the notes of every workload. */
    CLEANUP_FREE char *quoted = xasprintf("\"%s\":", member);
    return sql_each(store, "SELECT cluster, key, value FROM notes WHERE topic = ? AND instr(value, ?)",
                    VALUES(TEXT(topic), TEXT(quoted)), visit_with_cluster,
                    &(NoteWalk){ store, NULL, topic, visit, userdata });
}

static int take_value(void *userdata, sqlite3_stmt *row) {
    *(json_object **)userdata = sql_json(row, 0);
    return 1;
}

int store_get_note(Store *store, const char *cluster, const char *topic, const char *key, json_object **ret) {
    const QueuedNote *note = find_queued(store, cluster, topic, key);
    CLEANUP_JSON json_object *value = note ? json_object_get(note->value) : NULL;
    if (!note) {
        int r = sql_each(store, "SELECT value FROM notes WHERE cluster = ? AND topic = ? AND key = ?",
                         VALUES(TEXT(cluster), TEXT(topic), TEXT(key)), take_value, (void *)&value);
        if (r < 0)
            return r;
        if (r > 0 && !value)
            return fail_to_parse(store, cluster, topic, key);
    }
    if (!value)
        return -ENOENT;
    *ret = MOVE(value);
    return 0;
}

int store_put_note(Store *store, const char *cluster, const char *topic, const char *key, json_object *value) {
    const char *sql = value ? "REPLACE INTO notes (cluster, topic, key, value) VALUES (?, ?, ?, ?)"
                            : "DELETE FROM notes WHERE cluster = ? AND topic = ? AND key = ?";
    return sql_run(store, sql, VALUES(TEXT(cluster), TEXT(topic), TEXT(key), TEXT(value ? json_text(value) : NULL)));
}

static int write_note(Store *store, StoreJob *job) {
    const QueuedNote *note = CONTAINER_OF(job, QueuedNote, job);
    return store_put_note(store, note->cluster, note->topic, note->key, note->value);
}

static void note_done(StoreJob *job, int result) {
    QueuedNote *note = CONTAINER_OF(job, QueuedNote, job);
    if (result < 0 && result != -ECANCELED)
        log_warning("cannot save the note %s/%s: %s", note->topic, note->key, strerror(-result));
    set_remove(&note->store->queued_notes, note->path);
    json_object_put(note->value);
    free(note->path);
    free(note->cluster);
    free(note->topic);
    free(note->key);
    free(note);
}

void store_remember(Store *store, const char *cluster, const char *topic, const char *key, json_object *value) {
    QueuedNote *note = find_queued(store, cluster, topic, key);
    if (store->mode == STORE_READ || (!note && store->refusing && store->queued_notes.count >= QUEUED_NOTES_LIMIT)) {
        json_object_put(value);
        return;
    }
    if (!note) {
        note = NEW(QueuedNote);
        *note = (QueuedNote){
            .path = note_path(cluster, topic, key),
            .store = store,
            .cluster = xstrdup(cluster),
            .topic = xstrdup(topic),
            .key = xstrdup(key),
            .job = { .write = write_note, .done = note_done, .insists = true },
        };
        set_put(&store->queued_notes, note);
    }
    json_replace(&note->value, value);
    /* To the back, so that it follows any store_put_note that was queued before this value. */
    store_unqueue(store, &note->job);
    store_queue(store, &note->job);
}
