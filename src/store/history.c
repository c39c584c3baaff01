/* Records in the database: saving and finding them. schema.c says why there are classes and hours. */
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "store/history.h"
#include "store/internal.h"

#define COLUMNS                                                                                                        \
    "id, time, cluster, kind, namespace, name, uid, action, result, policy, reason, guard, message, "                  \
    "previous_replicas, actor, held, detail"
#define PARAMETERS "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17"

/* Most walks end at one of their first records. */
#define FIRST_BATCH 4
#define LARGEST_BATCH 32 /* a node's record takes about 5 KiB, and the daemon keeps what its heap has once needed */

#define ID_EPOCH (INT64_C(1767225600) * SECOND) /* the start of 2026 */

/* An ID is the time in milliseconds. A count would start over with a backup, a snapshot of the host or a second host,
 * and an ID in an old message would then name another record. */
static int next_id(Store *store, int64_t *ret) {
    int64_t last = 0;
    int r = sql_integer(store, "SELECT seq FROM sqlite_sequence WHERE name = 'records'", NO_VALUES, &last);
    int64_t now = store->counts_ids ? last : (clock_wall() - ID_EPOCH) / MSEC;
    *ret = MAX(now, last + 1);
    /* While the clock is far behind, uneven steps keep two copies of a database apart. */
    if (last - now > MINUTE / MSEC) {
        uint16_t step = 0;
        sqlite3_randomness(sizeof step, &step);
        *ret += step;
    }
    return r;
}

static int find_class(Store *store, const Record *record, int64_t *ret) {
    SqlValues class =
        VALUES(TEXT(or_else(record->cluster, "")), TEXT(or_else(kind_info(record->kind)->name, "")),
               TEXT(or_else(record->policy, "")), TEXT(action_name(record->action)), TEXT(result_name(record->result)));
    int r = sql_integer(store, "SELECT id FROM classes WHERE (cluster, kind, policy, action, result) = (?, ?, ?, ?, ?)",
                        class, ret);
    if (r < 0 || *ret > 0)
        return r;
    r = sql_run(store, "INSERT INTO classes (cluster, kind, policy, action, result) VALUES (?, ?, ?, ?, ?)", class);
    *ret = sqlite3_last_insert_rowid(store->db);
    return r;
}

static int write_row(Store *store, const Record *record, json_object *detail, int64_t *ret_id) {
    int64_t class = 0;
    *ret_id = record->id;
    int r = find_class(store, record, &class);
    if (r >= 0 && record->id == 0)
        r = next_id(store, ret_id);
    if (r < 0)
        return r;

    const SqlValue null = { SQL_NULL };
    SqlValues row = VALUES(
        INTEGER(*ret_id), INTEGER(record->time), TEXT(record->cluster), TEXT(kind_info(record->kind)->name),
        TEXT(record->namespace), TEXT(record->name), TEXT(record->uid), TEXT(action_name(record->action)),
        TEXT(result_name(record->result)), TEXT(record->policy), TEXT(record->reason), TEXT(guard_name(record->guard)),
        TEXT(record->message), record->previous_replicas >= 0 ? INTEGER(record->previous_replicas) : null,
        TEXT(record->actor), INTEGER(record->held), TEXT(json_text(detail)), INTEGER(class));
    if (record->id > 0) {
        r = sql_run(store, "UPDATE records SET (" COLUMNS ", class) = (" PARAMETERS ", ?18) WHERE id = ?1", row);
        return r >= 0 && sqlite3_changes(store->db) == 0 ? -ENOENT : r;
    }
    return sql_run(store, "INSERT INTO records (" COLUMNS ", class) VALUES (" PARAMETERS ", ?18)", row);
}

int store_save_record(Store *store, const Record *record, int64_t *ret_id) {
    int64_t id = 0;
    CLEANUP_JSON json_object *detail = detail_to_json(&record->detail), *logs = messages_take(detail, record->logs);
    int r = write_row(store, record, detail, &id);
    if (r >= 0)
        r = sql_run(store,
                    "INSERT INTO hours VALUES (?1, ?2, ?2) ON CONFLICT (hour) DO UPDATE"
                    " SET first_id = min(first_id, ?2), last_id = max(last_id, ?2)",
                    VALUES(INTEGER(record->time / HOUR), INTEGER(id)));
    if (r >= 0 && record->releases)
        r = sql_run(store,
                    "UPDATE records INDEXED BY by_held SET held = 0 WHERE held AND uid = ? AND cluster = ? AND id < ?",
                    VALUES(TEXT(record->uid), TEXT(record->cluster), INTEGER(id)));
    if (r >= 0 && record->renews)
        r = sql_run(store, "UPDATE records SET held = 1 WHERE id = ?", VALUES(INTEGER(record->renews)));
    if (r >= 0 && logs) {
        r = sql_run(store, "UPDATE records SET has_logs = 1 WHERE id = ?", VALUES(INTEGER(id)));
        logs_stage(store, id, logs);
    }
    if (r >= 0 && ret_id)
        *ret_id = id;
    return r;
}

int store_delete_record(Store *store, int64_t id) {
    logs_remove(store, id);
    return sql_run(store, "DELETE FROM records WHERE id = ?", VALUES(INTEGER(id)));
}

typedef struct Walk {
    Store *store;
    Record *batch[LARGEST_BATCH];
    int64_t count, rows; /* of the batch, without and with damaged records */
    int64_t reached;     /* the ID of its last row */
    int64_t damaged;     /* the first record that could not be read */
} Walk;

static int read_row(void *userdata, sqlite3_stmt *row) {
    Walk *walk = userdata;
    CLEANUP_JSON json_object *detail = sql_json(row, 16);
    CLEANUP(record_freep) Record *record = NEW(Record);
    *record = (Record){
        .id = sqlite3_column_int64(row, 0),
        .time = sqlite3_column_int64(row, 1),
        .cluster = xstrdup(sql_text(row, 2)),
        .kind = sql_text(row, 3) ? kind_parse(sql_text(row, 3)) : KIND_NONE,
        .namespace = xstrdup(sql_text(row, 4)),
        .name = xstrdup(sql_text(row, 5)),
        .uid = xstrdup(sql_text(row, 6)),
        .action = parse_name(action_name, sql_text(row, 7)),
        .result = parse_name(result_name, sql_text(row, 8)),
        .policy = xstrdup(sql_text(row, 9)),
        .reason = xstrdup(sql_text(row, 10)),
        .guard = parse_name(guard_name, sql_text(row, 11)),
        .message = xstrdup(sql_text(row, 12)),
        .previous_replicas = sqlite3_column_type(row, 13) == SQLITE_NULL ? -1 : sqlite3_column_int(row, 13),
        .actor = xstrdup(sql_text(row, 14)),
        .held = sqlite3_column_int(row, 15),
        .detail = detail_from_json(detail),
    };
    if (json_object_is_type(detail, json_type_object) && record->action && record->result)
        walk->batch[walk->count++] = MOVE(record);
    else if (!walk->damaged)
        walk->damaged = record->id;
    return 0;
}

static int read_id(void *userdata, sqlite3_stmt *row) {
    Walk *walk = userdata;
    walk->rows++;
    walk->reached = sqlite3_column_int64(row, 0);
    return sql_each(walk->store, "SELECT " COLUMNS " FROM records WHERE id = ?", VALUES(INTEGER(walk->reached)),
                    read_row, walk);
}

/* " scale-down suspend ", for instr(). Takes NAMES over. */
static char *word_list(char **names) {
    CLEANUP_STRV char **owned = names;
    CLEANUP_FREE char *joined = strv_join(owned, " ");
    return xasprintf(" %s ", joined);
}

/* The planner has no statistics, so the index is chosen here: the narrowest that the filter allows. */
static char *filter_query(const RecordFilter *filter) {
    bool by_class = filter->cluster || filter->kind || filter->policy || filter->actions || filter->results;
    const char *index = filter->id          ? NULL
                        : filter->held      ? "by_held"
                        : filter->uid       ? "by_uid"
                        : filter->name      ? "by_name"
                        : filter->namespace ? "by_namespace"
                        : by_class          ? "by_class"
                                            : NULL;

    Buffer sql = { 0 };
    buffer_printf(&sql, "SELECT id FROM records %s%s WHERE id BETWEEN ?1 AND ?2", index ? "INDEXED BY " : "NOT INDEXED",
                  or_else(index, ""));
    const struct {
        bool wanted;
        const char *condition;
    } conditions[] = {
        { filter->held, "held" },
        { filter->since, "time >= ?3" },
        { filter->until, "time <= ?4" },
        { filter->namespace, "namespace = ?5" },
        { filter->name, "name = ?6" },
        { filter->uid, "uid = ?7" },
        { filter->actor, "actor = ?14" },
        { by_class || index, "class IN (SELECT id FROM classes WHERE (?8 IS NULL OR cluster = ?8)"
                             " AND (?9 IS NULL OR kind = ?9) AND (?10 IS NULL OR policy = ?10)"
                             " AND (?11 IS NULL OR instr(?11, ' ' || action || ' '))"
                             " AND (?12 IS NULL OR instr(?12, ' ' || result || ' ')))" },
    };
    ARRAY_FOREACH(item, conditions, ELEMENTSOF(conditions))
        if (item->wanted)
            buffer_printf(&sql, " AND %s", item->condition);
    buffer_printf(&sql, " ORDER BY id %s LIMIT ?13", filter->oldest_first ? "ASC" : "DESC");
    return buffer_take(&sql);
}

int history_last_id_until(Store *store, Usec until, int64_t *ret) {
    return sql_integer(store, "SELECT max(last_id) FROM hours WHERE hour <= ?", VALUES(INTEGER(until / HOUR)), ret);
}

int store_each_record(Store *store, const RecordFilter *filter, int (*visit)(void *userdata, const Record *record),
                      void *userdata) {
    int64_t first = filter->id, last = filter->id ? filter->id : INT64_MAX;
    int r = 0;
    if (!filter->id && filter->since)
        r = sql_integer(store, "SELECT ifnull(min(first_id), ?) FROM hours WHERE hour >= ?",
                        VALUES(INTEGER(INT64_MAX), INTEGER(filter->since / HOUR)), &first);
    if (r >= 0 && !filter->id && filter->until)
        r = history_last_id_until(store, filter->until, &last);
    if (r < 0)
        return r;

    CLEANUP_FREE char *sql = filter_query(filter);
    CLEANUP_FREE char *actions = filter->actions ? word_list(names_in(action_name, filter->actions)) : NULL;
    CLEANUP_FREE char *results = filter->results ? word_list(names_in(result_name, filter->results)) : NULL;
    Walk walk = { store };
    int64_t left = filter->limit > 0 ? filter->limit : INT64_MAX;
    first = MAX(first, filter->after + 1);

    /* No transaction is open during a visit, which may block on a pipe. It would keep the write-ahead log growing. */
    for (int64_t size = FIRST_BATCH; r == 0 && left > 0 && first <= last; size = MIN(4 * size, LARGEST_BATCH)) {
        walk.count = walk.rows = 0;
        int status = sql_each(store, sql,
                              VALUES(INTEGER(first), INTEGER(last), INTEGER(filter->since), INTEGER(filter->until),
                                     TEXT(filter->namespace), TEXT(filter->name), TEXT(filter->uid),
                                     TEXT(filter->cluster), TEXT(kind_info(filter->kind)->name), TEXT(filter->policy),
                                     TEXT(actions), TEXT(results), INTEGER(MIN(size, left)), TEXT(filter->actor)),
                              read_id, &walk);
        ARRAY_FOREACH(record, walk.batch, walk.count) {
            r = r ? r : visit(userdata, *record);
            record_free(*record);
        }
        r = r ? r : status;
        left = walk.rows < size ? 0 : left - size;
        if (filter->oldest_first)
            first = walk.reached + 1;
        else
            last = walk.reached - 1;
    }
    return walk.damaged ? sql_unreadable(store, "record %" PRId64 " is damaged", walk.damaged) : r;
}

static int keep_copy(void *userdata, const Record *record) {
    *(Record **)userdata = record_copy(record);
    return 0;
}

int store_find_record(Store *store, const RecordFilter *filter, Record **ret) {
    RecordFilter newest = *filter;
    newest.limit = 1;
    CLEANUP(record_freep) Record *record = NULL;
    int r = store_each_record(store, &newest, keep_copy, (void *)&record);
    if (r < 0 || !record)
        return r < 0 ? r : -ENOENT;

    int64_t has_logs = 0;
    r = sql_integer(store, "SELECT has_logs FROM records WHERE id = ?", VALUES(INTEGER(record->id)), &has_logs);
    if (r < 0)
        return r;
    CLEANUP_JSON json_object *kept = has_logs ? logs_read(store, record->id) : NULL;
    record->logs = messages_put_back(record->detail.evidence, kept);
    *ret = MOVE(record);
    return 0;
}
