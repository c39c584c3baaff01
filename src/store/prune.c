/* Drops old records, a few with each commit. */
#include <sys/stat.h>

#include "store/internal.h"

#define PRUNE_STEP 50
#define PRUNE_PAUSE (10 * MSEC)
#define PRUNE_INTERVAL HOUR
#define LOG_SIZE_LIMIT 4194304 /* the journal_size_limit of database.c */

#define EXPIRED                                                                                                        \
    "id > ?1 AND id <= ?2 AND time < ?3 AND NOT held AND (result != 'unknown' OR instr(detail, '\"closed\":'))"

static int remove_logs(void *userdata, sqlite3_stmt *row) {
    logs_remove(userdata, sqlite3_column_int64(row, 0));
    return 0;
}

static int drop_unused_lookups(Store *store, Usec cutoff) {
    int r = sql_run(store,
                    "DELETE FROM hours WHERE hour < ? AND NOT EXISTS"
                    " (SELECT 1 FROM records WHERE id BETWEEN first_id AND last_id)",
                    VALUES(INTEGER(cutoff / HOUR)));
    if (r < 0)
        return r;
    return sql_run(store, "DELETE FROM classes WHERE NOT EXISTS (SELECT 1 FROM records WHERE class = classes.id)",
                   NO_VALUES);
}

static int prune_step(Store *store, UNUSED StoreJob *job) {
    Usec cutoff = clock_wall() - store->retention;
    int64_t last = 0;
    int r = history_last_id_until(store, cutoff, &last);
    if (r >= 0)
        r = sql_integer(store,
                        "SELECT max(id) FROM (SELECT id FROM records WHERE id > ? AND id <= ? ORDER BY id LIMIT ?)",
                        VALUES(INTEGER(store->pruned_to), INTEGER(last), INTEGER(PRUNE_STEP)), &store->prune_next);
    if (r < 0)
        return r;
    if (store->prune_next == 0)
        return drop_unused_lookups(store, cutoff);

    SqlValues step = VALUES(INTEGER(store->pruned_to), INTEGER(store->prune_next), INTEGER(cutoff));
    r = sql_each(store, "SELECT id FROM records WHERE has_logs AND " EXPIRED, step, remove_logs, store);
    return r < 0 ? r : sql_run(store, "DELETE FROM records WHERE " EXPIRED, step);
}

static void prune_step_done(StoreJob *job, int result) {
    Store *store = CONTAINER_OF(job, Store, prune_job);
    store->pruned_to = result < 0 ? 0 : store->prune_next;
    timer_start(&store->prune_timer, store->pruned_to > 0 ? PRUNE_PAUSE : PRUNE_INTERVAL);
}

/* The write-ahead log cannot start over while a reader is stopped in the middle of a transaction. */
static bool log_is_pinned(Store *store) {
    struct stat file;
    int frames = 0, copied = 0;
    if (fstatat(store->directory_fd, DATABASE_NAME "-wal", &file, 0) < 0 || file.st_size <= LOG_SIZE_LIMIT)
        return false;
    sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_PASSIVE, &frames, &copied);
    return copied < frames;
}

static void prune(void *userdata) {
    Store *store = userdata;
    /* Deleting takes room before it gives any back, and the reserve is not for that. */
    if (store->trouble)
        timer_start(&store->prune_timer, MINUTE);
    else if (log_is_pinned(store))
        timer_start(&store->prune_timer, SECOND);
    else
        store_queue(store, &store->prune_job);
}

void store_set_retention(Store *store, Usec retention) {
    store_unqueue(store, &store->prune_job);
    timer_done(&store->prune_timer);
    store->retention = retention;
    store->pruned_to = 0;
    if (retention == 0 || store->mode == STORE_READ)
        return;
    store->prune_job = (StoreJob){ .write = prune_step, .done = prune_step_done };
    store->prune_timer = (Timer){ .fire = prune, .userdata = store };
    prune(store);
}
