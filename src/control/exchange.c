#include "control/exchange.h"

#include "base/text.h"
#include "standby/standby.h"

#define PATIENCE (8 * SECOND)
#define POLL (20 * MSEC)

typedef struct Exchange {
    Call *call;
    char *cluster;
    Usec began;
    Exchanged next;
    Timer timer;
} Exchange;

static void check(void *userdata) {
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
    if (waiting && clock_boot() - exchange->began < PATIENCE)
        timer_start(&exchange->timer, POLL);
    else
        exchange->next(exchange->call, failures);
}

static void release(void *pointer) {
    Exchange *exchange = pointer;
    timer_done(&exchange->timer);
    free(exchange->cluster);
    free(exchange);
}

void call_exchange_pauses(Call *call, const char *cluster, Exchanged next) {
    Exchange *exchange = call_defer(call, release, NEW(Exchange));
    *exchange = (Exchange){ call, xstrdup(cluster), clock_boot(), next, { .fire = check, .userdata = exchange } };
    check(exchange);
}
