#include "monitor/endpoint.h"

#include <errno.h>

#include "base/text.h"
#include "monitor/health.h"
#include "monitor/listener.h"

/* The page of metrics is reused for this many times as long as it took to make, so no rate of scrapes can spend more
 * than a twentieth of the loop on making it. */
#define REUSE_FACTOR 19
#define LONGEST_REUSE (5 * SECOND)

struct Endpoint {
    const Fleet *fleet;
    char *address;
    Listener *listener;
    char *metrics;
    Timer metrics_expiry;
};

static void drop_metrics(void *userdata) {
    free(MOVE(((Endpoint *)userdata)->metrics));
}

static Page metrics_page(Endpoint *endpoint) {
    if (!endpoint->metrics) {
        Usec began = clock_boot();
        endpoint->metrics = fleet_metrics(endpoint->fleet);
        timer_start(&endpoint->metrics_expiry, MIN((clock_boot() - began) * REUSE_FACTOR, LONGEST_REUSE));
    }
    return (Page){ 200, "text/plain; version=0.0.4; charset=utf-8", xstrdup(endpoint->metrics) };
}

/* Anyone may read this page, so the causes stay in `reapctl status`. */
static Page readiness_page(const Fleet *fleet) {
    Buffer troubles = { 0 };
    if (store_trouble(fleet->store))
        buffer_printf(&troubles, "the database cannot be written\n");
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters) {
        CLEANUP(health_done) Health health = cluster_health(*cluster);
        if ((*cluster)->wrong_cluster)
            buffer_printf(&troubles, "%s: the name points to another cluster\n", (*cluster)->name);
        else if (!health.fresh)
            buffer_printf(&troubles, "%s: the view is not current\n", (*cluster)->name);
    }
    if (troubles.size == 0)
        return (Page){ .status = 200, .body = xstrdup("ok\n") };
    return (Page){ .status = 503, .body = buffer_take(&troubles) };
}

static Page page_at(void *userdata, const char *path) {
    Endpoint *endpoint = userdata;
    if (streq(path, "/metrics"))
        return metrics_page(endpoint);
    if (streq(path, "/readyz"))
        return readiness_page(endpoint->fleet);
    if (streq(path, "/healthz"))
        return (Page){ .status = 200, .body = xstrdup("ok\n") };
    return (Page){ .status = 404, .body = xstrdup("reapd serves /metrics, /healthz and /readyz\n") };
}

int endpoint_listen(Endpoint *endpoint, const char *address, char **error) {
    if (streq(address, endpoint->address))
        return 0;

    Listener *listener = NULL;
    CLEANUP_FREE char *cause = NULL;
    int r = address ? listener_new(address, page_at, endpoint, &listener, &cause) : 0;
    /* What is in the way may be the old address: the same port, on fewer or more interfaces. */
    if (r == -EADDRINUSE && endpoint->listener && streq(strrchr(address, ':'), strrchr(endpoint->address, ':'))) {
        listener_free(MOVE(endpoint->listener));
        r = listener_new(address, page_at, endpoint, &listener, &cause);
        if (r < 0 && listener_new(endpoint->address, page_at, endpoint, &endpoint->listener, NULL) < 0)
            text_set(&endpoint->address, NULL);
    }
    if (r < 0)
        return fail(error, r, "MetricsListen: %s", cause);

    listener_free(endpoint->listener);
    endpoint->listener = listener;
    text_set(&endpoint->address, address);
    if (listener)
        log_info("serving metrics on %.*s:%u", (int)(strrchr(address, ':') - address), address,
                 listener_port(listener));
    return 0;
}

Endpoint *endpoint_new(const Fleet *fleet) {
    Endpoint *endpoint = NEW(Endpoint);
    *endpoint = (Endpoint){ .fleet = fleet, .metrics_expiry = { .fire = drop_metrics, .userdata = endpoint } };
    return endpoint;
}

void endpoint_free(Endpoint *endpoint) {
    if (!endpoint)
        return;
    listener_free(endpoint->listener);
    timer_done(&endpoint->metrics_expiry);
    free(endpoint->metrics);
    free(endpoint->address);
    free(endpoint);
}
