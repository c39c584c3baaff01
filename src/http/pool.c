/* Clients and their pools: when each queued call is sent, and on which connection. */
#include <signal.h>

#include "http/private.h"

#define IDLE_CONNECTION_LIMIT 32L

/* From 8.20 a look-up can outlive its transfer, and without this curl_multi_cleanup waits for it. Given by its number,
 * so that it also holds where libcurl is upgraded after the build. Older releases refuse it. */
#if !CURL_AT_LEAST_VERSION(8, 20, 0)
#define CURLMOPT_QUICK_EXIT ((CURLMoption)21)
#endif

struct HttpClient {
    HttpOptions options; /* with its own strings */
};

static void connect_next(void *userdata);

/* Of all clients: a pool outlives its client while a name is being resolved. */
static TAILQ_HEAD(, HttpPool) pools = TAILQ_HEAD_INITIALIZER(pools);
/* One connection is opened in each turn of the loop. A handshake takes milliseconds of CPU, so a thousand at once
 * would hold up everything else, and then time out together. */
static Timer connect_timer = { .fire = connect_next };

/* A read that may hang gets a connection of its own. Only libcurl knows what to do with a user name in a URL. */
static bool wants_http2(const HttpCall *call) {
    const char *host = startswith(call->url, "https://");
    return call->pool->endpoint.http2 && !call->http1_only && !call->request.may_hang && streq(call->method, "GET") &&
           host && host[strcspn(host, "@?#/")] == '/';
}

static void run_transfer(HttpCall *call) {
    http_call_make_transfer(call);
    http_call_run(call);
    CURLMcode code = curl_multi_add_handle(call->pool->multi, call->easy);
    if (code != CURLM_OK)
        http_call_end(call, curl_multi_strerror(code));
}

static void stop_connecting(HttpPool *pool) {
    pool->connecting = NULL;
    timer_start(&pool->dispatch, 0);
}

static void on_transfer_done(HttpCall *call, CURLcode code) {
    HttpPool *pool = call->pool;
    call->resolving = false;
    if (call->phase == HTTP_ENDED) {
        http_call_drop_transfer(call);
        if (!call->request.done)
            http_cancel(call);
    } else if (call->opens_http2 && code == CURLE_OK) {
        Http2Connection *connection = pool->endpoint.http2 ? http2_new(pool, MOVE(call->easy)) : NULL;
        http_call_drop_transfer(call);
        call->opens_http2 = false;
        stop_connecting(pool);
        if (connection)
            http2_send(connection, call);
        else
            http_call_queue(call);
    } else {
        CLEANUP_FREE char *error = xstrdup(http_call_explain(call, code));
        if (error && pool->connecting == call && !http_call_connected(call) && !call->error)
            http_call_fail_queued(pool, error);
        http_call_end(call, error);
    }
}

static void run_curl(HttpPool *pool, curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(pool->multi, fd, events, &count);
    if (pool->connecting && !pool->connecting->opens_http2 && http_call_connected(pool->connecting))
        stop_connecting(pool);

    for (CURLMsg *message; (message = curl_multi_info_read(pool->multi, &count));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        on_transfer_done((HttpCall *)(void *)call, message->data.result);
    }
}

static int on_socket_ready(UNUSED sd_event_source *source, int fd, uint32_t events, void *userdata) {
    run_curl(userdata, fd,
             (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                 (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    return 0;
}

static void on_curl_timer(void *userdata) {
    run_curl(userdata, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(UNUSED CURL *easy, curl_socket_t fd, int what, void *userdata, void *assigned) {
    HttpPool *pool = userdata;
    sd_event_source *source = assigned;
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);

    /* If the loop cannot watch the socket, its calls run into their deadlines. */
    if (what == CURL_POLL_REMOVE)
        sd_event_source_disable_unref(source);
    else if (source)
        sd_event_source_set_io_events(source, events);
    else if (sd_event_add_io(loop_get(), &source, fd, events, on_socket_ready, pool) >= 0)
        curl_multi_assign(pool->multi, fd, source);
    return 0;
}

static int set_curl_timer(UNUSED CURLM *multi, long milliseconds, void *userdata) {
    HttpPool *pool = userdata;
    timer_start(&pool->curl_timer, milliseconds < 0 ? NEVER : milliseconds * MSEC);
    return 0;
}

/* Those that have no call and can take none, or else ALL. */
static void close_http2_connections(HttpPool *pool, bool all) {
    for (Http2Connection *connection = LIST_FIRST(&pool->http2_connections), *next; connection; connection = next) {
        next = LIST_NEXT(connection, siblings);
        if (all || (connection->n_calls == 0 && !http2_has_room(connection)))
            http2_free(connection);
    }
}

static void pool_free(HttpPool *pool) {
    close_http2_connections(pool, true);
    TAILQ_REMOVE(&pools, pool, siblings);
    if (TAILQ_EMPTY(&pools))
        timer_done(&connect_timer);
    curl_multi_cleanup(pool->multi);
    timer_done(&pool->curl_timer);
    timer_done(&pool->dispatch);
    http_endpoint_done(&pool->endpoint);
    free(pool);
}

/* Sends the queued calls that an open connection can take. Returns the first of the others, or NULL. */
static HttpCall *send_queued(HttpPool *pool) {
    size_t busy = 0;
    HttpCall *call, *left = NULL;
    Http2Connection *connection;
    LIST_FOREACH(connection, &pool->http2_connections, siblings)
        busy++;
    TAILQ_FOREACH(call, &pool->calls, siblings)
        busy += call->phase == HTTP_RUNNING && call->easy;

    TAILQ_FOREACH(call, &pool->calls, siblings) {
        if (call->phase != HTTP_QUEUED)
            continue;
        LIST_FOREACH(connection, &pool->http2_connections, siblings)
            if (http2_has_room(connection))
                break;
        if (wants_http2(call) && connection)
            http2_send(connection, call);
        else if (!wants_http2(call) && pool->connections > busy) {
            busy++;
            run_transfer(call);
        } else if (!left)
            left = call;
    }
    return left;
}

static void dispatch(void *userdata) {
    HttpPool *pool = userdata;
    if (pool->draining && TAILQ_EMPTY(&pool->calls)) {
        pool_free(pool);
        return;
    }
    close_http2_connections(pool, false);
    if (!send_queued(pool) || pool->connecting || pool->wants_to_connect)
        return;
    pool->wants_to_connect = true;
    TAILQ_REMOVE(&pools, pool, siblings);
    TAILQ_INSERT_TAIL(&pools, pool, siblings);
    if (!timer_pending(&connect_timer))
        timer_start(&connect_timer, 0);
}

static void connect_next(UNUSED void *userdata) {
    HttpPool *pool;
    TAILQ_FOREACH(pool, &pools, siblings)
        if (pool->wants_to_connect)
            break;
    if (!pool)
        return;
    pool->wants_to_connect = false;
    timer_start(&connect_timer, 0);
    timer_start(&pool->dispatch, 0);

    HttpCall *call = send_queued(pool);
    if (!call)
        return;
    call->opens_http2 = wants_http2(call);
    /* The other calls wait, to share this connection, or so that a server that is down costs only one attempt. */
    if (call->opens_http2 || pool->connections == 0)
        pool->connecting = call;
    run_transfer(call);
}

/* A pool whose options cannot be used is draining from the start. */
static HttpPool *pool_for(HttpClient *client, const char *url, char **error) {
    CLEANUP_FREE char *origin = http_origin(url);
    HttpPool *pool;
    TAILQ_FOREACH(pool, &pools, siblings)
        if (pool->client == client && !pool->draining && streq(pool->endpoint.origin, origin))
            return pool;

    pool = NEW(HttpPool);
    TAILQ_INSERT_TAIL(&pools, pool, siblings);
    TAILQ_INIT(&pool->calls);
    pool->client = client;
    pool->draining = http_endpoint_init(&pool->endpoint, origin, &client->options, error) < 0;
    pool->dispatch = (Timer){ .fire = dispatch, .userdata = pool };
    pool->curl_timer = (Timer){ .fire = on_curl_timer, .userdata = pool };
    pool->multi = must(curl_multi_init());
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTION_LIMIT);
    curl_multi_setopt(pool->multi, CURLMOPT_QUICK_EXIT, 1L);
    return pool;
}

HttpCall *http_start(HttpClient *client, const HttpRequest *request) {
    CLEANUP_FREE char *error = NULL;
    HttpCall *call = http_call_new(pool_for(client, request->url, &error), request);
    STRV_FOREACH(header, request->headers)
        if (strpbrk(*header, "\r\n"))
            text_set(&error, "a request header holds a line break");
    if (error)
        http_call_end(call, error);
    else
        http_call_queue(call);
    return call;
}

void http_client_configure(HttpClient *client, const HttpOptions *options) {
    text_set((char **)&client->options.ca, options->ca);
    text_set((char **)&client->options.certificate, options->certificate);
    text_set((char **)&client->options.key, options->key);
    text_set((char **)&client->options.tls_server_name, options->tls_server_name);
    text_set((char **)&client->options.proxy, options->proxy);
    client->options.insecure = options->insecure;

    HttpPool *pool;
    TAILQ_FOREACH(pool, &pools, siblings)
        if (pool->client == client) {
            pool->draining = true;
            timer_start(&pool->dispatch, 0);
        }
}

HttpClient *http_client_new(const HttpOptions *options) {
    static bool initialised;
    if (!initialised) {
        /* OpenSSL writes to its sockets without MSG_NOSIGNAL. */
        (void)signal(SIGPIPE, SIG_IGN);
        /* With these, libcurl cannot leave out an option that it failed to copy, such as the method or the proxy. */
        curl_global_init_mem(CURL_GLOBAL_DEFAULT, xmalloc, free, xrealloc, xstrdup, xcalloc);
        initialised = true;
    }
    HttpClient *client = NEW(HttpClient);
    if (options)
        http_client_configure(client, options);
    return client;
}

void http_client_free(HttpClient *client) {
    if (!client)
        return;
    http_client_configure(client, &(HttpOptions){ 0 });
    for (HttpPool *pool = TAILQ_FIRST(&pools), *next; pool; pool = next) {
        next = TAILQ_NEXT(pool, siblings);
        if (pool->client != client)
            continue;
        pool->client = NULL;
        for (HttpCall *call = TAILQ_FIRST(&pool->calls), *after; call; call = after) {
            after = TAILQ_NEXT(call, siblings);
            http_cancel(call);
        }
        if (TAILQ_EMPTY(&pool->calls))
            pool_free(pool);
    }
    free(client);
}
