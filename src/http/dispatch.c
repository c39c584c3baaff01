#include "http/dispatch.h"

#include "http/trunk.h"

/* Links open connections in turn, one for each round of the loop. A handshake takes milliseconds of CPU, so a
 * thousand begun at once would hold up everything else, and then time out together. */
static void on_gate(void *userdata);
static TAILQ_HEAD(, HttpLink) line = TAILQ_HEAD_INITIALIZER(line);
static Timer gate = { .fire = on_gate };

/* Only libcurl knows what to do with a user name in a URL. */
static bool wants_trunk(const HttpCall *call) {
    const char *host = startswith(call->url, "https://");
    return call->link->http2 && !call->alone && call->request.stream && streq(call->method, "GET") && host &&
           host[strcspn(host, "@?#/")] == '/';
}

static HttpTrunk *trunk_with_room(const HttpLink *link) {
    ARRAY_FOREACH(trunk, link->trunks, link->n_trunks)
        if (http_trunk_has_room(*trunk))
            return *trunk;
    return NULL;
}

static void run_transfer(HttpCall *call) {
    http_call_make_transfer(call);
    http_call_run(call);
    CURLMcode code = curl_multi_add_handle(call->link->multi, call->easy);
    if (code != CURLM_OK)
        http_call_end(call, curl_multi_strerror(code));
}

/* The call has made a connection, and now goes on it as a trunk, or else waits to go as HTTP/1.1. */
static void finish_opening(HttpCall *call) {
    HttpLink *link = call->link;
    link->http2 = http_tls_took_http2(link->tls);
    HttpTrunk *trunk = link->http2 ? http_trunk_new(link, MOVE(call->easy)) : NULL;
    http_call_drop_transfer(call);
    call->opens_trunk = false;
    link->pilot = NULL;
    timer_start(&link->chores, 0);
    if (!trunk) {
        http_call_queue(call);
        return;
    }
    link->trunks = xrealloc(link->trunks, (link->n_trunks + 1) * sizeof(HttpTrunk *));
    link->trunks[link->n_trunks++] = trunk;
    http_trunk_carry(trunk, call);
}

static void transfer_done(HttpCall *call, CURLcode code) {
    call->resolving = false;
    if (call->phase == HTTP_ENDED) {
        http_call_drop_transfer(call);
        if (!call->request.done)
            http_call_release(call);
        return;
    }
    if (call->opens_trunk && code == CURLE_OK) {
        finish_opening(call);
        return;
    }
    CLEANUP_FREE char *error = xstrdup(http_call_explain(call, code));
    if (error && call->link->pilot == call && !http_call_connected(call) && !call->error)
        http_call_fail_queued(call->link, error);
    http_call_end(call, error);
}

static void on_link_turned(HttpLink *link) {
    if (link->pilot && !link->pilot->opens_trunk && http_call_connected(link->pilot)) {
        link->pilot = NULL;
        timer_start(&link->chores, 0);
    }

    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(link->multi, &left));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        transfer_done((HttpCall *)(void *)call, message->data.result);
    }
}

static void leave_line(HttpLink *link) {
    if (link->in_line)
        TAILQ_REMOVE(&line, link, line);
    link->in_line = false;
    if (TAILQ_EMPTY(&line))
        timer_done(&gate);
}

static void close_trunks(HttpLink *link, bool all) {
    for (size_t i = link->n_trunks; i-- > 0;)
        if (all || http_trunk_spent(link->trunks[i])) {
            http_trunk_free(link->trunks[i]);
            link->trunks[i] = link->trunks[--link->n_trunks];
        }
}

void http_dispatch_remove(HttpLink *link) {
    close_trunks(link, true);
    leave_line(link);
    LIST_REMOVE(link, siblings);
    http_link_free(link);
}

static HttpCall *first_queued(const HttpLink *link) {
    HttpCall *call = TAILQ_FIRST(&link->calls);
    while (call && call->phase != HTTP_QUEUED)
        call = TAILQ_NEXT(call, siblings);
    return call;
}

static void run_those_with_a_connection(HttpLink *link) {
    size_t busy = link->n_trunks;
    HttpCall *call;
    TAILQ_FOREACH(call, &link->calls, siblings)
        busy += call->phase == HTTP_RUNNING && call->easy;

    TAILQ_FOREACH(call, &link->calls, siblings) {
        if (call->phase != HTTP_QUEUED)
            continue;
        HttpTrunk *trunk = wants_trunk(call) ? trunk_with_room(link) : NULL;
        if (trunk)
            http_trunk_carry(trunk, call);
        else if (!wants_trunk(call) && link->connections > busy) {
            busy++;
            run_transfer(call);
        }
    }
}

static void on_link_chores(void *userdata) {
    HttpLink *link = userdata;
    if (link->retired && TAILQ_EMPTY(&link->calls)) {
        http_dispatch_remove(link);
        return;
    }
    close_trunks(link, false);
    run_those_with_a_connection(link);
    if (!first_queued(link) || link->pilot || link->in_line)
        return;
    link->in_line = true;
    TAILQ_INSERT_TAIL(&line, link, line);
    if (!timer_pending(&gate))
        timer_start(&gate, 0);
}

static void on_gate(UNUSED void *userdata) {
    HttpLink *link = TAILQ_FIRST(&line);
    timer_start(&gate, 0);
    leave_line(link);
    timer_start(&link->chores, 0);

    run_those_with_a_connection(link);
    HttpCall *call = first_queued(link);
    if (!call)
        return;
    call->opens_trunk = wants_trunk(call);
    /* The others wait: to share its trunk, or so that a server that is down costs one attempt and one resolver. */
    if (call->opens_trunk || link->connections == 0)
        link->pilot = call;
    run_transfer(call);
}

void http_dispatch_add(HttpLink *link) {
    link->turned = on_link_turned;
    link->chores = (Timer){ .fire = on_link_chores, .userdata = link };
}
