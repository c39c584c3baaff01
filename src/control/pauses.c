#include "control/pauses.h"

#include "base/text.h"
#include "standby/standby.h"

#define LONGEST_EXCHANGE (8 * SECOND)

void answer_begin(Call *call) {
    call->state = call_keep(call, json_new_object());
    json_set(call->state, "record", NULL);
    json_set(call->state, "sentences", json_new_array());
    json_set(call->state, "warnings", json_new_array());
}

void answer_add(Call *call, const char *list, const char *format, ...) {
    CLEANUP_FREE char *text = FORMATTED(format);
    json_append(json_get_array(call->state, list), json_new_string(text));
}

bool answer_take_record(Call *call, const Record *record, int result) {
    if (!call_unhold(call))
        return false;
    if (result < 0) {
        call_fail(call, EXIT_FAILURE, "the %s could not be saved: %s", action_name(record->action),
                  or_else(store_trouble(call->fleet->store), strerror(-result)));
        if (call->fleet->mode->automatic)
            call_hint(call, "It is in force while reapd keeps running, and is saved as soon as the disk allows.");
        return false;
    }
    CLEANUP_FREE char *sentence = record_sentence(record);
    json_set(call->state, "record", record_to_json(record));
    answer_add(call, "sentences", "%s", sentence);
    return true;
}

void answer_when_shared(Call *call, char *const *failures) {
    if (!failures) {
        call_answer(call, json_object_get(call->state));
        return;
    }
    call_fail(call, EXIT_FAILURE, "that is done on this host, but the other hosts have not been told");
    STRV_FOREACH(line, failures)
        call_hint(call, "%s", *line);
    call_hint(call, "reapd keeps trying whenever it runs here. To be sure now, give the command on each host.");
}

char *describe_pause(const Pause *pause) {
    CLEANUP_FREE char *terms = pause_terms(pause);
    return xasprintf("by %s %s", or_else(pause->actor, "an operator"), terms);
}

typedef struct Exchange {
    Call *call;
    const char *cluster;
    Usec began;
    Exchanged next;
    Timer *timer;
} Exchange;

static void go_on_if_exchanged(void *userdata) {
    Exchange *exchange = userdata;
    const Fleet *fleet = exchange->call->fleet;
    CLEANUP_STRV char **failures = NULL;
    bool waiting = false;

    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters) {
        const char *error = "its API server has not answered";
        if (exchange->cluster && !streq(exchange->cluster, (*cluster)->name))
            continue;
        waiting |= !standby_exchanged(*cluster, exchange->began, &error);
        CLEANUP_FREE char *line = error ? xasprintf("%s: %s", (*cluster)->name, error) : NULL;
        if (line)
            strv_add(&failures, line);
    }
    Usec left = exchange->began + LONGEST_EXCHANGE - clock_boot();
    if (waiting && left > 0)
        timer_await_event(exchange->timer, left);
    else
        exchange->next(exchange->call, failures);
}

void call_exchange_pauses(Call *call, const char *cluster, Exchanged next) {
    Exchange *exchange = CALL_NEW(call, Exchange);
    *exchange = (Exchange){ call, call_copy(call, cluster), clock_boot(), next,
                            call_timer(call, go_on_if_exchanged, exchange) };
    go_on_if_exchanged(exchange);
}
