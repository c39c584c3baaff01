/* The life of a call: queued, running, ended. Every result is delivered from the call's own timer, so no callback
 * runs while a pool is being changed. */
#include "http/private.h"

#define DEFAULT_TIMEOUT (30 * SECOND)
#define CONNECT_TIMEOUT (10 * SECOND)

static void leave_stream(HttpCall *call) {
    Http2Connection *connection = MOVE(call->http2);
    connection->n_calls--;
    if (call->stream > 0 && connection->socket) {
        end_if_out_of_memory(nghttp2_submit_rst_stream(connection->session, 0, call->stream, NGHTTP2_CANCEL) < 0);
        timer_start(&connection->io, 0);
    }
    if (connection->closing)
        timer_start(&call->pool->dispatch, 0);
}

void http_call_end(HttpCall *call, const char *error) {
    if (call->phase == HTTP_ENDED)
        return;
    call->phase = HTTP_ENDED;
    call->reply.sent = !error || (call->body_size > 0 ? call->body_sent > 0 : http_call_connected(call));
    if (error) {
        text_set(&call->error, error);
        call->reply.status = 0;
    }
    if (call->http2)
        leave_stream(call);
    else if (!call->resolving || http_call_connected(call))
        http_call_drop_transfer(call);
    if (call->pool->connecting == call) {
        call->pool->connecting = NULL;
        timer_start(&call->pool->dispatch, 0);
    }
    timer_start(&call->timer, 0);
}

/* A call that keeps its transfer is freed when the pool calls this again. */
void http_cancel(HttpCall *call) {
    if (!call)
        return;
    http_call_end(call, "cancelled");
    call->request.done = NULL;
    timer_done(&call->timer);
    if (call->easy)
        return;

    TAILQ_REMOVE(&call->pool->calls, call, siblings);
    if (call->pool->draining)
        timer_start(&call->pool->dispatch, 0);
    strv_free(call->headers);
    buffer_done(&call->received);
    free(call->method);
    free(call->url);
    free(call->body);
    free(call->error);
    free(call->content_type);
    free(call);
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

    http_cancel(call);
    if (request.done)
        request.done(request.userdata, &reply);
}

static Usec call_due(const HttpCall *call) {
    if (call->phase == HTTP_QUEUED)
        return call->deadline;
    if (!http_call_connected(call))
        return MIN(call->deadline, call->active_at + CONNECT_TIMEOUT);
    if (call->request.idle_timeout > 0 && !(call->request.watch && call->reply.status != 0))
        return MIN(call->deadline, call->active_at + call->request.idle_timeout);
    return call->deadline;
}

static void call_arm(HttpCall *call) {
    /* Nothing arms it anew once it is connected, when a shorter idle timeout may begin. */
    Usec longest = call->request.idle_timeout > 0 && !http_call_connected(call) ? call->request.idle_timeout : NEVER;
    timer_start(&call->timer, MIN(call_due(call) - clock_boot(), longest));
}

void http_call_queue(HttpCall *call) {
    if (call->http2)
        leave_stream(call);
    call->phase = HTTP_QUEUED;
    call_arm(call);
    timer_start(&call->pool->dispatch, 0);
}

void http_call_run(HttpCall *call) {
    call->phase = HTTP_RUNNING;
    call->active_at = clock_boot();
    call_arm(call);
}

void http_call_fail_queued(HttpPool *pool, const char *error) {
    HttpCall *call;
    TAILQ_FOREACH(call, &pool->calls, siblings)
        if (call->phase == HTTP_QUEUED)
            http_call_end(call, error);
}

/* When the network fails, every connection to the server is dead, and a watch would take that for a quiet cluster. */
static void abandon_connections(HttpPool *pool) {
    pool->draining = true;
    HttpCall *call;
    TAILQ_FOREACH(call, &pool->calls, siblings)
        if (call->request.watch && call->phase != HTTP_ENDED) {
            call->reply.timed_out = true;
            http_call_end(call, "the connection stopped answering");
        }
}

static void time_out(HttpCall *call) {
    call->reply.timed_out = true;
    if (http_call_connected(call)) {
        http_call_end(call, call->reply.status ? "the reply stalled and timed out" : "timed out waiting for a reply");
        if (!call->request.may_hang)
            abandon_connections(call->pool);
        return;
    }
    const char *error = call->resolving ? "timed out resolving the name" : "timed out connecting";
    if (call->pool->connecting == call && clock_boot() >= call->active_at + CONNECT_TIMEOUT)
        http_call_fail_queued(call->pool, error);
    http_call_end(call, error);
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

HttpCall *http_call_new(HttpPool *pool, const HttpRequest *request) {
    HttpCall *call = NEW(HttpCall);
    TAILQ_INSERT_TAIL(&pool->calls, call, siblings);
    call->pool = pool;
    call->request = *request;
    call->method = xstrdup(or_else(request->method, "GET"));
    call->url = xstrdup(request->url);
    call->headers = strv_copy(request->headers);
    call->body = xstrdup(request->body);
    call->body_size = strlen(or_else(request->body, ""));
    call->timer = (Timer){ .fire = on_call_timer, .userdata = call };
    call->deadline = usec_add(clock_boot(), request->timeout > 0 ? request->timeout : DEFAULT_TIMEOUT);
    return call;
}
