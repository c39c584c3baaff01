/* private.h: the inside of http.h. A client has a pool for each server. The pool sends each call as a libcurl transfer
 * over HTTP/1.1, or as a stream on one of its HTTP/2 connections. */
#pragma once

#include <nghttp2/nghttp2.h>
#include <sys/queue.h>

#include "base/loop.h"
#include "base/text.h"
#include "http/endpoint.h"

#define HTTP_USER_AGENT PACKAGE_NAME "/" PACKAGE_VERSION

/* Each pool has its own multi handle, so that a new pool is certain to open new connections. */
typedef struct HttpPool {
    TAILQ_ENTRY(HttpPool) siblings;
    TAILQ_HEAD(, HttpCall) calls;
    LIST_HEAD(, Http2Connection) http2_connections;
    HttpClient *client;   /* NULL once that is gone */
    HttpCall *connecting; /* opens the first connection, or one for HTTP/2; the queued calls wait for it */
    size_t connections;   /* of both versions */
    bool wants_to_connect;
    bool draining; /* it takes no new call, and is freed after its last one */
    Timer dispatch, curl_timer;
    CURLM *multi;
    HttpEndpoint endpoint;
} HttpPool;

typedef struct Http2Connection {
    LIST_ENTRY(Http2Connection) siblings;
    HttpPool *pool;
    CURL *easy;
    curl_socket_t fd;
    sd_event_source *socket; /* NULL once the connection has ended */
    Timer io;
    nghttp2_session *session;
    size_t n_calls;
    bool closing; /* it takes no new stream */
} Http2Connection;

typedef enum HttpPhase {
    HTTP_QUEUED,
    HTTP_RUNNING,
    HTTP_ENDED,
} HttpPhase;

struct HttpCall {
    TAILQ_ENTRY(HttpCall) siblings;
    HttpPool *pool;
    HttpRequest request; /* without its strings; done is NULL once nobody waits for it */
    char *method, *url, *body;
    char **headers;
    size_t body_size, body_sent;
    HttpPhase phase;
    Timer timer;
    Usec deadline, active_at;

    /* An ended call keeps its transfer while a name is being resolved, since removing it would wait for that. */
    CURL *easy;
    bool resolving, connected;
    bool opens_http2; /* the transfer only connects */
    struct curl_slist *curl_headers;
    char curl_error[CURL_ERROR_SIZE];

    Http2Connection *http2; /* instead of a transfer */
    int32_t stream;
    int64_t stream_status;
    bool http1_only; /* HTTP/2 left it unanswered */

    HttpReply reply;
    char *error, *content_type;
    Buffer received;
    bool clipped; /* the rest of a long error page was not waited for */
};

/* reply.c. False means that the rest is not wanted. */
void http_call_take_header(HttpCall *call, const char *name, const char *value);
bool http_call_begin_reply(HttpCall *call, int status);
bool http_call_take_body(HttpCall *call, const char *bytes, size_t size);

/* transfer.c */
void http_call_make_transfer(HttpCall *call);
void http_call_drop_transfer(HttpCall *call);
bool http_call_connected(const HttpCall *call);
const char *http_call_explain(const HttpCall *call, CURLcode code);

/* call.c */
HttpCall *http_call_new(HttpPool *pool, const HttpRequest *request);
void http_call_queue(HttpCall *call); /* cancels its stream, if it has one */
void http_call_run(HttpCall *call);
void http_call_end(HttpCall *call, const char *error); /* NULL for a whole reply */
/* After a failure to connect, the queued calls would only fail in the same way, one after the other. */
void http_call_fail_queued(HttpPool *pool, const char *error);

/* http2.c. http2_new takes over EASY, a finished CONNECT_ONLY transfer whose server chose HTTP/2. */
Http2Connection *http2_new(HttpPool *pool, CURL *easy);
void http2_free(Http2Connection *connection); /* it must have no call */
bool http2_has_room(const Http2Connection *connection);
void http2_send(Http2Connection *connection, HttpCall *call);
