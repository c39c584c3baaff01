/* A container's termination message can be the end of its log. So it is kept with the captured logs, as an entry
 * {index, message}, and the evidence in the database has null in its place. */
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "store/internal.h"

static json_object *containers_of(json_object *evidence) {
    return json_get_array(evidence, "containers");
}

/* A container that has never exited has only its kubelet's words. */
static const char *termination_message(json_object *container) {
    return json_object_object_get(container, "exit_code") ? json_get_string(container, "message") : NULL;
}

json_object *messages_take(json_object *detail, json_object *logs) {
    CLEANUP_JSON json_object *kept = json_new_array();
    json_object *evidence = NULL, *each = NULL;
    JSON_FOREACH(each, logs)
        if (!json_get_string(each, "message"))
            json_append(kept, json_object_get(each));

    /* The record in memory shares its evidence with DETAIL. */
    if (containers_of(json_get_object(detail, "evidence"))) {
        json_object_deep_copy(json_get_object(detail, "evidence"), &evidence, NULL);
        json_set(detail, "evidence", must(evidence));
    }
    JSON_FOREACH(each, containers_of(evidence))
        if (termination_message(each)) {
            json_object *entry = json_append(kept, json_new_object());
            json_set_integer(entry, "index", (int64_t)index_each);
            json_set_string(entry, "message", termination_message(each));
            json_set(each, "message", NULL);
        }
    return logs || json_length(kept) > 0 ? MOVE(kept) : NULL;
}

json_object *messages_put_back(json_object *evidence, json_object *kept) {
    CLEANUP_JSON json_object *logs = json_new_array();
    json_object *each = NULL;
    JSON_FOREACH(each, kept) {
        size_t index = (size_t)json_get_integer(each, "index", -1);
        json_object *container = index < json_length(containers_of(evidence))
                                     ? json_object_array_get_idx(containers_of(evidence), index)
                                     : NULL;
        if (!json_get_string(each, "message"))
            json_append(logs, json_object_get(each));
        else if (json_object_is_type(container, json_type_object))
            json_set_string(container, "message", json_get_string(each, "message"));
    }
    return json_length(logs) > 0 ? MOVE(logs) : NULL;
}

static int move_row(void *store, sqlite3_stmt *row) {
    int64_t id = sqlite3_column_int64(row, 0);
    CLEANUP_JSON json_object *detail = sql_json(row, 1);
    json_object *each = NULL;
    bool has_message = false;
    JSON_FOREACH(each, containers_of(json_get_object(detail, "evidence")))
        has_message |= termination_message(each) != NULL;
    if (!has_message)
        return 0;

    CLEANUP_JSON json_object *logs = logs_read(store, id), *kept = messages_take(detail, logs);
    int r = logs_write(store, &(PendingLogs){ id, kept });
    return r < 0 ? disk_failed(store, r)
                 : sql_run(store, "UPDATE records SET detail = ?, has_logs = 1 WHERE id = ?",
                           VALUES(TEXT(json_text(detail)), INTEGER(id)));
}

int messages_move_out(Store *store) {
    int r = sql_script(store, "PRAGMA secure_delete = ON; BEGIN IMMEDIATE");
    if (r >= 0)
        r = sql_each(store, "SELECT id, detail FROM records WHERE detail LIKE '%\"containers\"%'", NO_VALUES, move_row,
                     store);
    if (r >= 0 && syncfs(store->directory_fd) < 0)
        r = disk_failed(store, -errno);
    if (r >= 0)
        r = sql_script(store, "COMMIT");
    if (r < 0)
        return r;

    /* Unused pages may hold the messages of records that were pruned. This needs room for a copy of the file. */
    if (sql_script(store, "PRAGMA temp_store = FILE; VACUUM") < 0)
        log_warning("cannot clear the unused parts of %s/" DATABASE_NAME ": %s", store->directory, store->failure);
    return sql_script(store, "PRAGMA temp_store = MEMORY; PRAGMA wal_checkpoint(TRUNCATE)");
}
