#include "report/weekly.h"

#include <time.h>

#include "base/host.h"
#include "base/text.h"
#include "report/audience.h"
#include "report/notice.h"
#include "store/notes.h"
#include "summary/summary.h"

#define TOPIC "reported"
#define HOUR_OF_DAY 8
#define LINES_OF_EACH 7

/* By the host's clock. */
static Usec last_monday_morning(Usec now) {
    time_t seconds = now / SECOND;
    struct tm local = { 0 };
    localtime_r(&seconds, &local);
    int days = (local.tm_wday + 6) % 7;
    local.tm_mday -= days == 0 && local.tm_hour < HOUR_OF_DAY ? 7 : days;
    local.tm_hour = HOUR_OF_DAY;
    local.tm_min = local.tm_sec = 0;
    local.tm_isdst = -1;
    return mktime(&local) * SECOND;
}

typedef struct Audience {
    Store *store;
    const Config *config;
    const NotifyConfig *notify;
    json_object *answers; /* a selector costs a read for each namespace */
} Audience;

static bool admits(void *userdata, const char *cluster, const char *namespace) {
    const Audience *audience = userdata;
    CLEANUP_FREE char *key = xasprintf("%s/%s", cluster, or_else(namespace, ""));
    if (!json_object_object_get(audience->answers, key))
        json_set_bool(audience->answers, key,
                      notify_wants_place(audience->store, audience->config, audience->notify, cluster, namespace));
    return json_get_bool(audience->answers, key);
}

static void add_lines(json_object *lines, json_object *list, const char *key) {
    json_object *entry = NULL;
    JSON_FOREACH(entry, list) {
        CLEANUP_FREE char *line = xasprintf("%s: %s: %s", json_get_string(entry, "cluster"),
                                            json_get_string(entry, "object"), json_get_string(entry, key));
        if (json_get_string(entry, "since"))
            text_setf(&line, "%s since %s", line, json_get_string(entry, "since"));
        if (index_entry < LINES_OF_EACH)
            json_append(lines, json_new_string(line));
    }
}

json_object *weekly_notice(Store *store, const Config *config, const NotifyConfig *notify, Usec now) {
    CLEANUP_JSON json_object *last = NULL, *summary = NULL, *answers = json_new_object();
    /* A channel without the note is new, and gets its first report next Monday. */
    (void)store_get_note(store, "", TOPIC, notify->name, &last);
    Usec sent = json_object_get_int64(last);
    if (last && sent >= last_monday_morning(now) && sent <= now)
        return NULL;
    store_remember(store, "", TOPIC, notify->name, must(json_object_new_int64(now)));
    if (!last || sent > now)
        return NULL;

    Audience audience = { store, config, notify, answers };
    int r =
        summary_make(store, &(SummaryScope){ now - 7 * DAY, now, .admits = admits, .userdata = &audience }, &summary);
    CLEANUP_FREE char *totals =
        r < 0 ? xasprintf("it %s", store_read_error(store)) : summary_sentence(json_get_object(summary, "totals"));
    CLEANUP_FREE char *text =
        xasprintf("The last week of reapd on %s: %s. For more: reapctl report", host_name().nodename, totals);
    json_object *notice = notice_new("report", NULL, text), *lines = json_set(notice, "lines", json_new_array());
    json_set(notice, "totals", json_object_get(json_get_object(summary, "totals")));
    add_lines(lines, json_get_array(summary, "open"), "state");
    add_lines(lines, json_get_array(summary, "findings"), "message");
    return notice;
}
