/* The tables, and the steps that bring an older database up to them. */
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "store/internal.h"

#define APPLICATION_ID 0x72656170 /* "reap" */

/* Entry N takes the schema from version N to N + 1. Never edit one that has been released: add another. */
static const char *const migrations[] = {
    /* Times are microseconds since 1970. */
    "CREATE TABLE records ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL,"
    "  cluster TEXT, kind TEXT, namespace TEXT, name TEXT, uid TEXT,"
    "  action TEXT NOT NULL, result TEXT NOT NULL, policy TEXT, reason TEXT, guard TEXT, message TEXT,"
    "  previous_replicas INTEGER, actor TEXT, held INTEGER NOT NULL,"
    "  class INTEGER NOT NULL, has_logs INTEGER NOT NULL DEFAULT 0, detail TEXT NOT NULL);"

    /* The few combinations that occur of the fields with few values. A filter on any of those fields is a list of
     * classes, so no mix of filters has to scan the records. */
    "CREATE TABLE classes ("
    "  id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, kind TEXT NOT NULL, policy TEXT NOT NULL,"
    "  action TEXT NOT NULL, result TEXT NOT NULL, UNIQUE (cluster, kind, policy, action, result));"
    "CREATE INDEX by_class ON records (class);"
    "CREATE INDEX by_namespace ON records (namespace, class);"
    "CREATE INDEX by_name ON records (name, class);"
    "CREATE INDEX by_uid ON records (uid, class);"
    "CREATE INDEX by_held ON records (id, uid) WHERE held;"

    /* Records are ordered by id, because clocks step. This turns a span of time into a span of ids. */
    "CREATE TABLE hours (hour INTEGER PRIMARY KEY, first_id INTEGER NOT NULL, last_id INTEGER NOT NULL);"

    "CREATE TABLE notes ("
    "  cluster TEXT NOT NULL, topic TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,"
    "  PRIMARY KEY (cluster, topic, key)) WITHOUT ROWID;"

    "CREATE TABLE outbox ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT NOT NULL, time INTEGER NOT NULL, notice TEXT NOT NULL);"
    "CREATE INDEX by_channel ON outbox (channel);",

    /* Termination messages have left the records. */
    "",
};

#define SCHEMA_VERSION ((int64_t)ELEMENTSOF(migrations))
/* Raise this with a step that changes a table which readers use. */
#define OLDEST_READABLE 1

int schema_check(Store *store, bool *ret_empty, char **error) {
    int64_t application = 0, version = 0, tables = 0;
    int r = sql_integer(store, "SELECT count(*) FROM sqlite_master", NO_VALUES, &tables);
    if (r >= 0)
        r = sql_integer(store, "PRAGMA application_id", NO_VALUES, &application);
    if (r >= 0)
        r = sql_integer(store, "PRAGMA user_version", NO_VALUES, &version);
    if (r < 0)
        return fail(error, r, "%s", store->failure);

    *ret_empty = tables == 0 && application == 0 && version == 0;
    if (*ret_empty)
        return 0;
    if (application != APPLICATION_ID || version < 1)
        return fail(error, -EMEDIUMTYPE,
                    "it is another program's database. It was left as it is; move it, or change StateDirectory");
    if (version > SCHEMA_VERSION)
        return fail(error, -EPROTONOSUPPORT,
                    "it is from a newer release of reapd (schema %" PRId64 ", and this release knows %" PRId64
                    "). It was left as it is; install that release again, or move the file away",
                    version, SCHEMA_VERSION);
    if (version < OLDEST_READABLE)
        return fail(error, -ESTALE, "it is from an older release. Start reapd once to upgrade it");
    return 0;
}

int schema_migrate(Store *store) {
    int64_t version = 0;
    int r = sql_integer(store, "PRAGMA user_version", NO_VALUES, &version);
    if (r >= 0 && version == 1)
        r = messages_move_out(store);
    for (; r >= 0 && version < SCHEMA_VERSION; version++) {
        CLEANUP_FREE char *script =
            xasprintf("BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
                      migrations[version], APPLICATION_ID, version + 1);
        r = sql_script(store, script);
    }
    return r;
}
