/* The life of a call: queued, running, ended. Every result is delivered from the call's own timer, so no callback
 * runs while a link is being worked on. */
#include "base/http.h"

#include <errno.h>
#include <signal.h>

#include "base/http_call.h"

#define DEFAULT_TIMEOUT (30 * SECOND)
#define CONNECT_TIMEOUT (10 * SECOND)

struct HttpClient {
    char *ca, *certificate, *key, *tls_server_name, *proxy;
    bool insecure;
    TAILQ_HEAD(, HttpCall) unlinked; /* calls that failed before they had a link */
};

/* Of all clients: a link outlives its client while a name is being resolved. */
static LIST_HEAD(, HttpLink) links;

/* Links open connections in turn, one for each round of the loop. A handshake takes milliseconds of CPU, so a
 * thousand begun at once would hold up everything else, and then time out together. */
static void on_gate(void *userdata);
static TAILQ_HEAD(, HttpLink) line = TAILQ_HEAD_INITIALIZER(line);
static Timer gate = { .fire = on_gate };

static void drop_transfer(HttpCall *call) {
    if (!call->easy)
        return;
    curl_multi_remove_handle(call->link->multi, call->easy);
    curl_easy_cleanup(MOVE(call->easy));
}

static void call_free(HttpCall *call) {
    if (call->link) {
        TAILQ_REMOVE(&call->link->calls, call, siblings);
        if (call->link->retired)
            timer_start(&call->link->chores, 0);
    } else
        TAILQ_REMOVE(&call->client->unlinked, call, siblings);
    timer_done(&call->timer);
    curl_slist_free_all(call->headers);
    buffer_done(&call->received);
    free(call->body);
    free(call->error);
    free(call->content_type);
    free(call);
}

/* ERROR is NULL for a whole reply. */
static void call_end(HttpCall *call, const char *error) {
    if (call->phase == HTTP_ENDED)
        return;
    call->phase = HTTP_ENDED;
    call->reply.sent = !error || (call->body_size > 0 ? call->body_sent > 0 : http_call_connected(call));
    if (error) {
        text_set(&call->error, error);
        call->reply.status = 0;
    }
    if (!call->resolving || http_call_connected(call))
        drop_transfer(call);
    if (call->link && call->link->pilot == call) {
        call->link->pilot = NULL;
        timer_start(&call->link->chores, 0);
    }
    timer_start(&call->timer, 0);
}

static void call_release(HttpCall *call) {
    call->request.done = NULL;
    timer_done(&call->timer);
    if (!call->easy)
        call_free(call);
}

static void deliver(HttpCall *call) {
    CLEANUP_FREE char *error = MOVE(call->error);
    CLEANUP_FREE char *content_type = MOVE(call->content_type);
    HttpRequest request = call->request;
    HttpReply reply = call->reply;
    reply.size = error ? 0 : call->received.size;
    CLEANUP_FREE char *body = buffer_take(&call->received);
    reply.body = error ? "" : body;
    reply.error = error;
    reply.content_type = content_type;

    call_release(call);
    if (request.done)
        request.done(request.userdata, &reply);
}

static Usec call_due(const HttpCall *call) {
    if (call->phase == HTTP_QUEUED)
        return call->deadline;
    if (!http_call_connected(call))
        return MIN(call->deadline, call->heard_at + CONNECT_TIMEOUT);
    if (call->request.patience > 0 && !(call->request.watch && call->reply.status != 0))
        return MIN(call->deadline, call->heard_at + call->request.patience);
    return call->deadline;
}

static void call_arm(HttpCall *call) {
    Usec wait = call_due(call) - clock_boot();
    timer_start(&call->timer, MAX(wait, 0));
}

/* Those that waited for the pilot would only fail in the same way, one after the other. */
static void fail_queued(HttpLink *link, const char *error) {
    HttpCall *call;
    TAILQ_FOREACH(call, &link->calls, siblings)
        if (call->phase == HTTP_QUEUED)
            call_end(call, error);
}

/* A path that has gone dead takes all its connections with it, and a watch cannot tell that from a quiet cluster. */
static void distrust(HttpLink *link) {
    link->retired = true;
    HttpCall *call;
    TAILQ_FOREACH(call, &link->calls, siblings)
        if (call->request.watch && call->phase != HTTP_ENDED) {
            call->reply.timed_out = true;
            call_end(call, "the connection stopped answering");
        }
}

static void time_out(HttpCall *call) {
    call->reply.timed_out = true;
    if (http_call_connected(call)) {
        call_end(call, call->reply.status ? "the reply stalled and timed out" : "timed out waiting for a reply");
        if (!call->request.may_hang)
            distrust(call->link);
        return;
    }
    const char *error = call->resolving ? "timed out resolving the name" : "timed out connecting";
    if (call->link->pilot == call && clock_boot() >= call->heard_at + CONNECT_TIMEOUT)
        fail_queued(call->link, error);
    call_end(call, error);
}

static void on_call_timer(void *userdata) {
    HttpCall *call = userdata;
    if (call->phase == HTTP_ENDED)
        deliver(call);
    else if (clock_boot() >= call_due(call))
        time_out(call);
    else
        call_arm(call);
}

static void call_run(HttpCall *call) {
    call->phase = HTTP_RUNNING;
    call->heard_at = clock_boot();
    CURLMcode code = curl_multi_add_handle(call->link->multi, call->easy);
    if (code != CURLM_OK)
        call_end(call, curl_multi_strerror(code));
    else
        call_arm(call);
}

static void transfer_done(HttpCall *call, CURLcode code) {
    call->resolving = false;
    if (call->phase == HTTP_ENDED) {
        drop_transfer(call);
        if (!call->request.done)
            call_free(call);
        return;
    }
    CLEANUP_FREE char *error = xstrdup(http_call_explain(call, code));
    if (error && call->link->pilot == call && !http_call_connected(call) && !call->error)
        fail_queued(call->link, error);
    call_end(call, error);
}

static void on_link_turned(HttpLink *link) {
    if (link->pilot && http_call_connected(link->pilot)) {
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

static void link_remove(HttpLink *link) {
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

static bool has_idle_connection(const HttpLink *link) {
    size_t running = 0;
    const HttpCall *call;
    TAILQ_FOREACH(call, &link->calls, siblings)
        running += call->phase == HTTP_RUNNING;
    return link->connections > running;
}

static void on_link_chores(void *userdata) {
    HttpLink *link = userdata;
    if (link->retired && TAILQ_EMPTY(&link->calls)) {
        link_remove(link);
        return;
    }
    while (first_queued(link) && has_idle_connection(link))
        call_run(first_queued(link));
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

    HttpCall *call = first_queued(link);
    /* The first goes alone, so that a server that is down costs one attempt and one resolver thread. */
    if (link->connections == 0)
        link->pilot = call;
    if (call)
        call_run(call);
}

static int link_for(HttpClient *client, const char *url, HttpLink **ret, char **error) {
    CLEANUP_FREE char *origin = http_origin(url);
    if (!origin)
        return fail(error, -EINVAL, "the address is not a valid http or https URL");

    HttpLink *link;
    LIST_FOREACH(link, &links, siblings)
        if (link->client == client && !link->retired && streq(link->origin, origin)) {
            *ret = link;
            return 0;
        }

    HttpOptions options = { .ca = client->ca,
                            .certificate = client->certificate,
                            .key = client->key,
                            .tls_server_name = client->tls_server_name,
                            .proxy = client->proxy,
                            .insecure = client->insecure };
    int r = http_link_new(origin, &options, &link, error);
    if (r < 0)
        return r;
    link->client = client;
    link->turned = on_link_turned;
    link->chores = (Timer){ .fire = on_link_chores, .userdata = link };
    LIST_INSERT_HEAD(&links, link, siblings);
    *ret = link;
    return 0;
}

HttpCall *http_start(HttpClient *client, const HttpRequest *request) {
    HttpCall *call = NEW(HttpCall);
    call->client = client;
    call->request = *request;
    call->timer = (Timer){ .fire = on_call_timer, .userdata = call };
    call->deadline = usec_add(clock_boot(), request->timeout > 0 ? request->timeout : DEFAULT_TIMEOUT);

    CLEANUP_FREE char *error = NULL;
    STRV_FOREACH(header, request->headers)
        if (strpbrk(*header, "\r\n"))
            text_set(&error, "a request header holds a line break");
    if (error || link_for(client, request->url, &call->link, &error) < 0) {
        TAILQ_INSERT_TAIL(&client->unlinked, call, siblings);
        call_end(call, error);
        return call;
    }
    TAILQ_INSERT_TAIL(&call->link->calls, call, siblings);
    http_call_prepare(call, request);
    call_arm(call);
    timer_start(&call->link->chores, 0);
    return call;
}

void http_cancel(HttpCall *call) {
    if (!call)
        return;
    call_end(call, "cancelled");
    call_release(call);
}

void http_client_configure(HttpClient *client, const HttpOptions *options) {
    text_set(&client->ca, options->ca);
    text_set(&client->certificate, options->certificate);
    text_set(&client->key, options->key);
    text_set(&client->tls_server_name, options->tls_server_name);
    text_set(&client->proxy, options->proxy);
    client->insecure = options->insecure;

    HttpLink *link;
    LIST_FOREACH(link, &links, siblings)
        if (link->client == client) {
            link->retired = true;
            timer_start(&link->chores, 0);
        }
}

HttpClient *http_client_new(const HttpOptions *options) {
    static bool initialised;
    if (!initialised) {
        /* OpenSSL writes to its sockets without MSG_NOSIGNAL. */
        (void)signal(SIGPIPE, SIG_IGN);
        curl_global_init(CURL_GLOBAL_DEFAULT);
        initialised = true;
    }
    HttpClient *client = NEW(HttpClient);
    TAILQ_INIT(&client->unlinked);
    if (options)
        http_client_configure(client, options);
    return client;
}

static void cancel_from(HttpCall *call) {
    while (call) {
        HttpCall *next = TAILQ_NEXT(call, siblings);
        http_cancel(call);
        call = next;
    }
}

void http_client_free(HttpClient *client) {
    if (!client)
        return;
    http_client_configure(client, &(HttpOptions){ 0 });
    cancel_from(TAILQ_FIRST(&client->unlinked));
    for (HttpLink *link = LIST_FIRST(&links), *next; link; link = next) {
        next = LIST_NEXT(link, siblings);
        if (link->client != client)
            continue;
        link->client = NULL;
        cancel_from(TAILQ_FIRST(&link->calls));
        if (TAILQ_EMPTY(&link->calls))
            link_remove(link);
    }
    free(client);
}
