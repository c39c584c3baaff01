/* internal.h: what the files of the store share. */
#pragma once

#include <sqlite3.h>

#include "base/json.h"
#include "base/loop.h"
#include "base/set.h"
#include "store/store.h"

#define DATABASE_NAME "reapd.db"
#define LOGS_DIRECTORY "logs"

typedef struct PendingLogs {
    int64_t id;
    json_object *logs;
} PendingLogs;

typedef TAILQ_HEAD(JobList, StoreJob) JobList;

struct Store {
    StoreMode mode;
    char *directory;
    int directory_fd; /* a writer's lock is on it */

    sqlite3 *db;
    bool writable;   /* false for a writer too, while the disk lets it only read */
    bool counts_ids; /* records get the IDs 1, 2, 3, as is right where no message outlives the store */
    Set statements;
    char *failure;    /* the cause of the last error */
    bool disk_failed; /* that error was the disk's, not a statement's */
    bool damaged;
    char *read_error;

    JobList jobs, answers;
    size_t n_jobs;
    bool committing;
    bool refusing; /* the last commit failed */
    bool unsynced; /* one failed only at its sync, and none has succeeded since */
    Timer commit_timer, retry_timer;
    Set queued_notes;
    PendingLogs *pending_logs;
    size_t n_pending_logs;

    char *trouble;
    void (*trouble_changed)(void *userdata);
    void *trouble_userdata;

    Usec retention;
    Timer prune_timer;
    StoreJob prune_job;
    int64_t pruned_to, prune_next; /* record ids: where this step starts, and the next one (0 if none) */
};

/* sql.c: prepared statements, kept for reuse. Values are always bound. */
typedef struct SqlValue {
    enum {
        SQL_NULL,
        SQL_INTEGER,
        SQL_TEXT
    } type;
    int64_t integer;
    const char *text;
} SqlValue;

#define INTEGER(value) ((SqlValue){ .type = SQL_INTEGER, .integer = (value) })
#define TEXT(value) ((SqlValue){ .type = SQL_TEXT, .text = (value) }) /* NULL gives NULL */

typedef struct SqlValues {
    const SqlValue *items;
    size_t count;
} SqlValues;

#define VALUES(...)                                                                                                    \
    ((SqlValues){ (const SqlValue[]){ __VA_ARGS__ }, sizeof((const SqlValue[]){ __VA_ARGS__ }) / sizeof(SqlValue) })
#define NO_VALUES ((SqlValues){ NULL, 0 })

/* A non-zero result from ROW ends the walk and is returned. ROW may run other statements. */
int sql_each(Store *store, const char *sql, SqlValues values, int (*row)(void *userdata, sqlite3_stmt *row),
             void *userdata);
int sql_run(Store *store, const char *sql, SqlValues values);
int sql_integer(Store *store, const char *sql, SqlValues values, int64_t *ret); /* 0 if there is no row */
int sql_script(Store *store, const char *sql);
const char *sql_text(sqlite3_stmt *row, int column);
json_object *sql_json(sqlite3_stmt *row, int column); /* NULL unless it parses */
/* Notes the cause of an SQLite error, and gives its errno. Clear errno before the call that fails. */
int sql_failed(Store *store, int code);
int sql_damaged(Store *store, int system_error); /* the same for what looks like damage, with errno as SQLite left it */
int disk_failed(Store *store, int error);        /* the same for the negative errno of a system call */
int sql_unreadable(Store *store, const char *format, ...) PRINTF(2, 3); /* the same for a row that makes no sense */
void sql_disconnect(Store *store);

/* schema.c */
int schema_check(Store *store, bool *ret_empty, char **error); /* -ESTALE if it needs migrating */
int schema_migrate(Store *store);

/* database.c */
int database_open(Store *store, char **error);
int database_make_writable(Store *store);

/* directory.c */
int directory_open(Store *store, char **error);
/* Opens NAME for writing, with exactly MODE and the directory's owner. Returns the descriptor. */
int directory_create_file(const Store *store, const char *name, mode_t mode);
int directory_create_subdirectory(const Store *store, const char *name, mode_t mode); /* the same, but returns 0 */
int reserve_take(Store *store);
bool reserve_release(Store *store); /* false if there was none */

/* history.c: no record after *ret is as old as UNTIL. */
int history_last_id_until(Store *store, Usec until, int64_t *ret);

/* logs.c: captured logs, a file for each record. */
void logs_stage(Store *store, int64_t id, json_object *logs);
void logs_unstage(Store *store, size_t keep); /* all but the first KEEP */
void logs_write_staged(Store *store);
int logs_write(const Store *store, const PendingLogs *pending);
json_object *logs_read(const Store *store, int64_t id);
void logs_remove(const Store *store, int64_t id);
/* Into a table of COPY, which is a backup of STORE; and out of that table, if STORE has it, into files again. */
int logs_pack(const Store *store, Store *copy);
int logs_unpack(Store *store);

/* messages.c: termination messages. Takes them out of DETAIL, and gives what the record's file is to hold, or NULL. */
json_object *messages_take(json_object *detail, json_object *logs);
json_object *messages_put_back(json_object *evidence, json_object *kept); /* gives the logs, or NULL */
int messages_move_out(Store *store); /* of a database of format 1. It can be repeated */
