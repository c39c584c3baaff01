/* Captured logs may hold secrets, so they stay out of the database, which the whole group can read. They are
 * written after their record's commit, when its id is certain, and losing them never fails a record. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "store/internal.h"

static char *logs_name(int64_t id) {
    return xasprintf(LOGS_DIRECTORY "/%" PRId64 ".json", id);
}

void logs_stage(Store *store, int64_t id, json_object *logs) {
    *APPEND(store->pending_logs, store->n_pending_logs) = (PendingLogs){ id, json_object_get(logs) };
}

void logs_unstage(Store *store, size_t keep) {
    while (store->n_pending_logs > keep)
        json_object_put(store->pending_logs[--store->n_pending_logs].logs);
    if (store->n_pending_logs == 0)
        free(MOVE(store->pending_logs));
}

int logs_write(const Store *store, const PendingLogs *pending) {
    int r = directory_create_subdirectory(store, LOGS_DIRECTORY, 0700);
    if (r < 0)
        return r;
    CLEANUP_FREE char *name = logs_name(pending->id);
    CLEANUP_CLOSE int fd = directory_create_file(store, name, 0600);
    if (fd < 0)
        return fd;
    return ftruncate(fd, 0) < 0 || dprintf(fd, "%s\n", json_text(pending->logs)) < 0 ? -errno : 0;
}

void logs_write_staged(Store *store) {
    /* What room is left on a full disk is for records. */
    if (store->mode == STORE_WRITE && !store->trouble)
        ARRAY_FOREACH(pending, store->pending_logs, store->n_pending_logs) {
            int r = logs_write(store, pending);
            if (r < 0) {
                log_warning("cannot keep the captured logs of record %" PRId64 ": %s", pending->id, strerror(-r));
                logs_remove(store, pending->id);
            }
        }
    logs_unstage(store, 0);
}

json_object *logs_read(const Store *store, int64_t id) {
    CLEANUP_FREE char *name = logs_name(id);
    CLEANUP_CLOSE int fd = openat(store->directory_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    CLEANUP_FREE char *text = NULL;
    json_object *logs = NULL;
    if (fd < 0 || file_read_descriptor(fd, name, SIZE_MAX, &text, NULL) < 0)
        return NULL;
    return json_parse_own(text, strlen(text), &logs, NULL) < 0 ? NULL : logs;
}

void logs_remove(const Store *store, int64_t id) {
    CLEANUP_FREE char *name = logs_name(id);
    unlinkat(store->directory_fd, name, 0);
}

typedef struct Packing {
    const Store *store;
    Store *copy;
} Packing;

static int pack_row(void *userdata, sqlite3_stmt *row) {
    const Packing *packing = userdata;
    int64_t id = sqlite3_column_int64(row, 0);
    CLEANUP_JSON json_object *logs = logs_read(packing->store, id);
    return logs ? sql_run(packing->copy, "REPLACE INTO captured_logs VALUES (?, ?)",
                          VALUES(INTEGER(id), TEXT(json_text(logs))))
                : 0;
}

int logs_pack(const Store *store, Store *copy) {
    int r = sql_script(copy, "PRAGMA journal_mode = MEMORY; BEGIN;"
                             "CREATE TABLE IF NOT EXISTS captured_logs (id INTEGER PRIMARY KEY, logs TEXT NOT NULL)");
    if (r >= 0)
        r = sql_each(copy, "SELECT id FROM records WHERE has_logs", NO_VALUES, pack_row, &(Packing){ store, copy });
    return r < 0 ? r : sql_script(copy, "COMMIT");
}

static int unpack_row(void *store, sqlite3_stmt *row) {
    CLEANUP_JSON json_object *logs = sql_json(row, 1);
    int r = logs ? logs_write(store, &(PendingLogs){ sqlite3_column_int64(row, 0), logs }) : 0;
    return r < 0 ? disk_failed(store, r) : 0;
}

int logs_unpack(Store *store) {
    int64_t packed = 0;
    int r = sql_integer(store, "SELECT 1 FROM sqlite_master WHERE name = 'captured_logs'", NO_VALUES, &packed);
    if (r < 0 || !packed)
        return r;
    r = sql_each(store, "SELECT id, logs FROM captured_logs", NO_VALUES, unpack_row, store);
    if (r >= 0 && syncfs(store->directory_fd) < 0)
        r = disk_failed(store, -errno);
    /* No trace of them may stay in a file that the group can read. */
    return r < 0 ? r
                 : sql_script(store,
                              "PRAGMA secure_delete = ON; DROP TABLE captured_logs; PRAGMA wal_checkpoint(TRUNCATE)");
}
