/* store.h: the database in the state directory, and its one commit a turn.
 * It has one writer, which holds a lock on the directory. Readers never migrate, and never create a file. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "base/memory.h"

typedef struct Store Store;

typedef enum StoreMode {
    STORE_WRITE,     /* -EBUSY if another process has the lock */
    STORE_READ,      /* a database that does not exist reads as empty */
    STORE_TEMPORARY, /* in memory, for a replay; the directory is not used */
} StoreMode;

/* A database that is damaged, another program's or from a newer release is refused untouched. A writer opens even
 * on a full or read-only disk, in trouble. A process must close its readers before it opens a writer. */
int store_open(const char *directory, StoreMode mode, Store **ret, char **error);
void store_close(Store *store); /* tries once more to write what is queued, then fails the rest */
DEFINE_CLEANUP(Store *, store_close)
StoreMode store_mode(const Store *store);
/* Why the last read failed. A row that makes no sense is an error too, and never passes for one that is not there. */
const char *store_read_error(Store *store); /* lent */

/* A change that waits for the next commit. Embedded in its owner; all writes happen inside one. */
typedef struct StoreJob StoreJob;
struct StoreJob {
    /* Inside the transaction. Runs again if that is rolled back and retried. */
    int (*write)(Store *store, StoreJob *job);
    /* Optional. RESULT 0: it is durable. May free the job, or queue jobs. */
    void (*done)(StoreJob *job, int result);
    /* A job that insists stays queued while the disk refuses, until the store closes (-ECANCELED). Others get one
     * commit's answer. An error of a job's own ends that job alone, whether it insists or not. */
    bool insists;
    bool queued;
    bool answered; /* the store's own, like the two below */
    int result;
    TAILQ_ENTRY(StoreJob) queue;
};

/* Jobs are written in the order queued. Queueing a queued job does nothing. Under STORE_READ jobs fail, from the
 * loop, with -EROFS. */
void store_queue(Store *store, StoreJob *job);
void store_unqueue(Store *store, StoreJob *job); /* calls nothing back */
int store_flush(Store *store);                   /* commits now */
size_t store_backlog(const Store *store);        /* how many jobs are queued */

/* NULL, or why no new action may begin: the disk is full or read-only. A small reserve is given up so that
 * outcomes, pause and restore can still be written. The store keeps trying, and calls CHANGED either way. */
const char *store_trouble(const Store *store);
void store_on_trouble(Store *store, void (*changed)(void *userdata), void *userdata);
/* Whether a commit failed only at its sync. Until another succeeds, the next process may find it on the disk. */
bool store_may_have_kept(const Store *store);

/* Prunes records older than RETENTION (0 is never), now and from time to time, in small steps. What is held or
 * unknown stays. */
void store_set_retention(Store *store, Usec retention);
