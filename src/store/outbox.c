#include "store/outbox.h"

#include "base/log.h"
#include "store/internal.h"

static int add_notice(void *notices, sqlite3_stmt *row) {
    json_object *notice = sql_json(row, 1);
    if (notice)
        json_set_integer(json_append(notices, notice), "id", sqlite3_column_int64(row, 0));
    else /* an error would hold up every later notice */
        log_error("a queued notice is damaged, and is not delivered");
    return 0;
}

int store_read_notices(Store *store, const char *channel, int64_t after, int64_t limit, json_object *notices) {
    return sql_each(store, "SELECT id, notice FROM outbox WHERE channel = ? AND id > ? ORDER BY id LIMIT ?",
                    VALUES(TEXT(channel), INTEGER(after), INTEGER(limit)), add_notice, notices);
}

int store_count_notices(Store *store, const char *channel, int64_t after, int64_t *ret) {
    return sql_integer(store, "SELECT count(*) FROM outbox WHERE channel = ? AND id > ?",
                       VALUES(TEXT(channel), INTEGER(after)), ret);
}

int store_add_notice(Store *store, const char *channel, json_object *notice) {
    return sql_run(store, "INSERT INTO outbox (channel, time, notice) VALUES (?, ?, ?)",
                   VALUES(TEXT(channel), INTEGER(clock_wall()), TEXT(json_text(notice))));
}

int store_drop_notices(Store *store, const char *channel, int64_t up_to) {
    return sql_run(store, "DELETE FROM outbox WHERE channel = ? AND id <= ?", VALUES(TEXT(channel), INTEGER(up_to)));
}

int store_expire_notices(Store *store, Usec before) {
    int r = sql_run(store, "DELETE FROM outbox WHERE time < ?", VALUES(INTEGER(before)));
    return r < 0 ? r : sqlite3_changes(store->db);
}
