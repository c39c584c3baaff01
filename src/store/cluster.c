#include "store/cluster.h"

#include <errno.h>

#include "store/internal.h"

#define OF_CLUSTER "class IN (SELECT id FROM classes WHERE cluster = ?1)"

typedef struct Change {
    StoreJob job;
    const char *name, *new_name;
    const char *const *statements;
    int result;
} Change;

int store_count_records(Store *store, const char *cluster, int64_t *ret) {
    return sql_integer(store, "SELECT count(*) FROM records WHERE " OF_CLUSTER, VALUES(TEXT(cluster)), ret);
}

static int remove_logs(void *store, sqlite3_stmt *row) {
    logs_remove(store, sqlite3_column_int64(row, 0));
    return 0;
}

static int write_change(Store *store, StoreJob *job) {
    const Change *change = CONTAINER_OF(job, Change, job);
    SqlValues names = VALUES(TEXT(change->name), TEXT(change->new_name));
    int r = change->new_name
                ? 0
                : sql_each(store, "SELECT id FROM records WHERE has_logs AND " OF_CLUSTER, names, remove_logs, store);
    for (const char *const *statement = change->statements; r >= 0 && *statement; statement++)
        r = sql_run(store, *statement, names);
    return r;
}

static void note_result(StoreJob *job, int result) {
    CONTAINER_OF(job, Change, job)->result = result;
}

static int commit(Store *store, const char *const *statements, const char *name, const char *new_name) {
    Change change = { { write_change, note_result }, name, new_name, statements, -EAGAIN };
    store_queue(store, &change.job);
    (void)store_flush(store);
    store_unqueue(store, &change.job);
    return change.result;
}

int store_rename_cluster(Store *store, const char *old_name, const char *new_name) {
    static const char *const statements[] = {
        /* reapd may have run under the new name already, and ended or replaced a hold. */
        ("UPDATE records SET held = 0 WHERE held AND cluster = ?1 AND EXISTS (SELECT 1 FROM records AS later"
         " WHERE later.uid = records.uid AND later.cluster = ?2 AND later.id > records.id"
         " AND (later.held OR (later.action = 'restore' AND later.result = 'done')))"),
        ("UPDATE records SET cluster = ?2 WHERE " OF_CLUSTER),
        "UPDATE OR IGNORE classes SET cluster = ?2 WHERE cluster = ?1",
        ("UPDATE records SET class = (SELECT b.id FROM classes AS a JOIN classes AS b"
         " USING (kind, policy, action, result) WHERE a.id = records.class AND b.cluster = ?2) WHERE " OF_CLUSTER),
        "DELETE FROM classes WHERE cluster = ?1",
        "UPDATE OR REPLACE notes SET cluster = ?2 WHERE cluster = ?1",
        NULL,
    };
    return commit(store, statements, old_name, new_name);
}

int store_forget_cluster(Store *store, const char *name) {
    static const char *const statements[] = {
        ("DELETE FROM records WHERE " OF_CLUSTER),
        "DELETE FROM classes WHERE cluster = ?1",
        "DELETE FROM notes WHERE cluster = ?1",
        NULL,
    };
    return commit(store, statements, name, NULL);
}
