#include <errno.h>

#include "base/text.h"
#include "store/internal.h"

typedef struct Statement {
    char *sql;
    sqlite3_stmt *prepared;
} Statement;

static void statement_free(void *item) {
    Statement *statement = item;
    if (!statement)
        return;
    sqlite3_finalize(statement->prepared);
    free(statement->sql);
    free(statement);
}

int disk_failed(Store *store, int error) {
    store->disk_failed = true;
    text_set(&store->failure, strerror(-error));
    /* To callers, these two say that there is no such row, and that the schema is old. */
    return error == -ENOENT || error == -ESTALE ? -EIO : error;
}

int sql_damaged(Store *store, int system_error) {
    /* SQLite reports a read that the disk refused as damage, though the file may be sound. */
    if (system_error == EIO || system_error == ENXIO || system_error == ERANGE || system_error == ESTALE)
        return disk_failed(store, -system_error);
    store->damaged = true;
    return -EBADMSG;
}

int sql_failed(Store *store, int code) {
    /* sqlite3_system_errno() is only a copy of this, and a failed COMMIT does not update it. */
    int system_error = errno;
    text_set(&store->failure, sqlite3_errmsg(store->db));

    switch (code & 0xff) {
    case SQLITE_NOMEM:
        must(NULL);
        return -ENOMEM;
    case SQLITE_FULL:
        return disk_failed(store, -ENOSPC);
    case SQLITE_READONLY:
        return disk_failed(store, -EROFS);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return disk_failed(store, system_error > 0 ? -system_error : -EIO);
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        store->disk_failed = true;
        text_set(&store->failure, "another program has locked it");
        return -EBUSY;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return sql_damaged(store, system_error);
    default:
        return -EINVAL;
    }
}

/* A statement in use is out of the set, so a nested walk prepares its own. */
static int statement_take(Store *store, const char *sql, Statement **ret) {
    Statement *statement = set_remove(&store->statements, sql);
    if (!statement) {
        sqlite3_stmt *prepared = NULL;
        errno = 0;
        int code = sqlite3_prepare_v2(store->db, sql, -1, &prepared, NULL);
        if (code != SQLITE_OK)
            return sql_failed(store, code);
        statement = NEW(Statement);
        *statement = (Statement){ xstrdup(sql), prepared };
    }
    *ret = statement;
    return 0;
}

static int bind_values(sqlite3_stmt *prepared, SqlValues values) {
    int count = MIN((int)values.count, sqlite3_bind_parameter_count(prepared));
    int code = SQLITE_OK;
    for (int i = 0; i < count && code == SQLITE_OK; i++) {
        const SqlValue *value = &values.items[i];
        if (value->type == SQL_INTEGER)
            code = sqlite3_bind_int64(prepared, i + 1, value->integer);
        else if (value->type == SQL_TEXT)
            code = sqlite3_bind_text(prepared, i + 1, value->text, -1, SQLITE_STATIC);
    }
    return code;
}

static int step(sqlite3_stmt *prepared) {
    errno = 0;
    return sqlite3_step(prepared);
}

int sql_each(Store *store, const char *sql, SqlValues values, int (*row)(void *userdata, sqlite3_stmt *row),
             void *userdata) {
    Statement *statement = NULL;
    int r = statement_take(store, sql, &statement);
    if (!statement)
        return r;

    int code = bind_values(statement->prepared, values);
    if (code == SQLITE_OK)
        while (r == 0 && (code = step(statement->prepared)) == SQLITE_ROW)
            r = row ? row(userdata, statement->prepared) : 0;
    if (r == 0 && code != SQLITE_DONE)
        r = sql_failed(store, code);

    sqlite3_reset(statement->prepared);
    sqlite3_clear_bindings(statement->prepared);
    statement_free(set_put(&store->statements, statement));
    return r;
}

int sql_run(Store *store, const char *sql, SqlValues values) {
    return sql_each(store, sql, values, NULL, NULL);
}

static int take_integer(void *userdata, sqlite3_stmt *row) {
    *(int64_t *)userdata = sqlite3_column_int64(row, 0);
    return 0;
}

int sql_integer(Store *store, const char *sql, SqlValues values, int64_t *ret) {
    *ret = 0;
    return sql_each(store, sql, values, take_integer, ret);
}

int sql_script(Store *store, const char *sql) {
    errno = 0;
    int code = sqlite3_exec(store->db, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : sql_failed(store, code);
}

const char *sql_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column);
}

json_object *sql_json(sqlite3_stmt *row, int column) {
    const char *text = sql_text(row, column);
    json_object *value = NULL;
    return text && json_parse_own(text, strlen(text), &value, NULL) >= 0 ? value : NULL;
}

int sql_unreadable(Store *store, const char *format, ...) {
    free(store->failure);
    store->failure = FORMATTED(format);
    return -EBADMSG;
}

const char *store_read_error(Store *store) {
    text_setf(&store->read_error, "cannot read %s/" DATABASE_NAME ": %s", store->directory, store->failure);
    return store->read_error;
}

void sql_disconnect(Store *store) {
    set_done(&store->statements, statement_free);
    sqlite3_close(MOVE(store->db));
    store->writable = false;
}
