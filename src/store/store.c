/* The queue of jobs, its one commit a turn, and what happens while the disk refuses. */
#include "store/store.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "store/internal.h"

#define RETRY_INTERVAL (1 * SECOND)
/* Each commit that fails has tried the whole backlog, so they are spaced out. */
#define REFUSED_COMMIT_DELAY (100 * MSEC)

static void set_trouble(Store *store, const char *trouble) {
    bool changed = !store->trouble != !trouble;
    text_set(&store->trouble, trouble);
    if (trouble && !timer_pending(&store->retry_timer))
        timer_start(&store->retry_timer, RETRY_INTERVAL);
    if (changed && store->trouble_changed)
        store->trouble_changed(store->trouble_userdata);
}

static void note_trouble(Store *store) {
    CLEANUP_FREE char *trouble =
        store->damaged ? xasprintf("%s/" DATABASE_NAME " is damaged", store->directory)
                       : xasprintf("cannot write to %s/" DATABASE_NAME ": %s", store->directory, store->failure);
    set_trouble(store, trouble);
}

/* Fails only if the whole transaction is lost. An error of the job's own goes to job->result. */
static int write_job(Store *store, StoreJob *job) {
    size_t staged = store->n_pending_logs;
    int r = sql_run(store, "SAVEPOINT job", NO_VALUES);
    if (r < 0)
        return r;

    job->result = MIN(job->write(store, job), 0);
    if (store->disk_failed || sqlite3_get_autocommit(store->db))
        return job->result < 0 ? job->result : -EIO;
    if (job->result < 0) {
        logs_unstage(store, staged);
        r = sql_run(store, "ROLLBACK TO job", NO_VALUES);
    }
    return r < 0 ? r : sql_run(store, "RELEASE job", NO_VALUES);
}

static int write_jobs(Store *store) {
    int r = database_make_writable(store);
    if (r < 0)
        return r;

    store->disk_failed = false;
    r = sql_run(store, "BEGIN IMMEDIATE", NO_VALUES);
    for (StoreJob *job = TAILQ_FIRST(&store->jobs); job && r >= 0; job = TAILQ_NEXT(job, queue))
        r = write_job(store, job);
    if (r >= 0)
        r = sql_run(store, "COMMIT", NO_VALUES);
    store->unsynced = r < 0 && (store->unsynced || sqlite3_extended_errcode(store->db) == SQLITE_IOERR_FSYNC);
    if (r >= 0)
        return 0;

    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    logs_unstage(store, 0);
    return r;
}

/* RESULT is the commit's. The callbacks come last, since they may queue or unqueue any job. */
static void answer_jobs(Store *store, int result, bool keep_insisting) {
    for (StoreJob *job = TAILQ_FIRST(&store->jobs), *next = NULL; job; job = next) {
        next = TAILQ_NEXT(job, queue);
        if (result < 0 && job->insists && keep_insisting)
            continue;
        if (result < 0)
            job->result = result;
        TAILQ_REMOVE(&store->jobs, job, queue);
        TAILQ_INSERT_TAIL(&store->answers, job, queue);
        job->answered = true;
    }
}

static void call_back(Store *store) {
    for (StoreJob *job; (job = TAILQ_FIRST(&store->answers));) {
        store_unqueue(store, job);
        if (job->done)
            job->done(job, job->result);
    }
}

int store_flush(Store *store) {
    if (store->committing)
        return -EDEADLK;
    timer_start(&store->commit_timer, NEVER);
    if (TAILQ_EMPTY(&store->jobs))
        return 0;
    if (store->mode == STORE_READ) {
        answer_jobs(store, -EROFS, false);
        call_back(store);
        return -EROFS;
    }

    store->committing = true;
    int r = write_jobs(store);
    bool troubled = r < 0 || store->damaged;
    if (r < 0 && r != -EBUSY && reserve_release(store))
        r = write_jobs(store);
    store->committing = false;
    store->refusing = r < 0;

    logs_write_staged(store);
    answer_jobs(store, r, true);
    if (troubled)
        note_trouble(store);
    call_back(store);
    return r;
}

static void commit_now(void *userdata) {
    (void)store_flush(userdata);
}

static int write_probe(Store *store, UNUSED StoreJob *job) {
    return sql_run(store, "REPLACE INTO notes VALUES ('', 'store', 'probed', ?)", VALUES(INTEGER(clock_wall())));
}

/* The trouble is over once the reserve is back and a commit succeeds beside it. */
static void retry(void *userdata) {
    Store *store = userdata;
    if (store->writable) /* lets the next commit reuse the room of earlier ones */
        sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);

    StoreJob probe = { .write = write_probe };
    bool roomy = !store->damaged && reserve_take(store) >= 0;
    if (roomy)
        store_queue(store, &probe);
    if (store_flush(store) >= 0 && roomy && !store->damaged && reserve_take(store) >= 0)
        set_trouble(store, NULL);
    else
        timer_start(&store->retry_timer, RETRY_INTERVAL);
}

void store_queue(Store *store, StoreJob *job) {
    if (job->queued)
        return;
    job->queued = true;
    TAILQ_INSERT_TAIL(&store->jobs, job, queue);
    store->n_jobs++;

    /* In trouble, what can wait goes with the next retry: fewer commits make the reserve last. */
    if (!(store->trouble && job->insists) && !timer_pending(&store->commit_timer))
        timer_start(&store->commit_timer, store->refusing ? REFUSED_COMMIT_DELAY : 0);
}

void store_unqueue(Store *store, StoreJob *job) {
    if (!job->queued)
        return;
    JobList *list = job->answered ? &store->answers : &store->jobs;
    TAILQ_REMOVE(list, job, queue);
    job->queued = job->answered = false;
    store->n_jobs--;
}

StoreMode store_mode(const Store *store) {
    return store->mode;
}

size_t store_backlog(const Store *store) {
    return store->n_jobs;
}

const char *store_trouble(const Store *store) {
    return store->trouble;
}

bool store_may_have_kept(const Store *store) {
    return store->unsynced;
}

void store_on_trouble(Store *store, void (*changed)(void *userdata), void *userdata) {
    store->trouble_changed = changed;
    store->trouble_userdata = userdata;
}

int store_open(const char *directory, StoreMode mode, Store **ret, char **error) {
    CLEANUP(store_closep) Store *store = NEW(Store);
    *store = (Store){
        .mode = mode,
        .directory = xstrdup(mode == STORE_TEMPORARY ? "memory" : directory),
        .directory_fd = -1,
        .counts_ids = mode == STORE_TEMPORARY,
        .statements.key = SET_BY_STRING,
        .queued_notes.key = SET_BY_STRING,
        .commit_timer = { .fire = commit_now, .userdata = store },
        .retry_timer = { .fire = retry, .userdata = store },
    };
    TAILQ_INIT(&store->jobs);
    TAILQ_INIT(&store->answers);

    int r = database_open(store, error);
    if (r < 0)
        return r;
    if (mode == STORE_WRITE && (!store->writable || reserve_take(store) < 0))
        note_trouble(store);
    *ret = MOVE(store);
    return 0;
}

void store_close(Store *store) {
    if (!store)
        return;
    store->trouble_changed = NULL;
    store_unqueue(store, &store->prune_job);
    /* What one commit's callbacks queue deserves a commit too. */
    for (int round = 0; round < 8 && store_backlog(store); round++)
        if (store_flush(store) < 0)
            break;
    if (store_backlog(store) && store->mode == STORE_WRITE)
        log_error("%zu change%s could not be saved: %s", store->n_jobs, plural((int64_t)store->n_jobs),
                  or_else(store->trouble, "the database was closed"));
    while (store_backlog(store)) {
        answer_jobs(store, -ECANCELED, false);
        call_back(store);
    }

    timer_done(&store->commit_timer);
    timer_done(&store->retry_timer);
    timer_done(&store->prune_timer);
    set_done(&store->queued_notes, NULL);
    sql_disconnect(store);
    if (store->directory_fd >= 0)
        close(store->directory_fd);
    free(store->directory);
    free(store->failure);
    free(store->read_error);
    free(store->trouble);
    free(store);
}
