/* One HTTP/2 connection that carries many reads, so that a cluster's watches do not cost a TLS connection
 * each.
 *
 * libcurl connects, and nghttp2 speaks HTTP/2. libcurl's own HTTP/2 overlooks bytes in its input buffer in 7.88
 * (cf_h2_data_pending in lib/http2.c), and so leaves a reply undelivered on a quiet connection. 8.1 replaced that
 * buffer: delete this file once reapd needs libcurl 8.1 or later. */
#include <sys/socket.h>

#include "http/private.h"

/* What nghttp2 takes a server to allow until it has said. */
#define STREAM_LIMIT 100
/* Every byte is used as it is read, so TCP's own flow control is enough. */
#define WINDOW_SIZE (1 << 30)
#define TLS_RECORD_SIZE 16384
#define BYTES_PER_TURN (16 * (size_t)TLS_RECORD_SIZE)
/* While much is arriving, it costs less to let some gather than to wake for each record. */
#define BURST_SIZE 4096
#define BURST_PAUSE LOOP_SLICE

static HttpCall *find_call(const Http2Connection *connection, int32_t stream) {
    HttpCall *call;
    TAILQ_FOREACH(call, &connection->pool->calls, siblings)
        if (call->http2 == connection && call->stream == stream)
            return call;
    return NULL;
}

/* A read that got no answer goes again as HTTP/1.1. The API server turns streams away after any 401, as it shuts
 * down, and by --goaway-chance. */
static void end_unfinished(HttpCall *call, const char *reason) {
    if (call->reply.status != 0) {
        http_call_end(call, or_else(reason, http_call_explain(call, CURLE_PARTIAL_FILE)));
        return;
    }
    call->http1_only = true;
    http_call_queue(call);
}

/* REASON is NULL if the connection closed or broke. */
static void end_connection(Http2Connection *connection, const char *reason) {
    connection->closing = true;
    connection->socket = sd_event_source_disable_unref(connection->socket);
    HttpCall *call;
    TAILQ_FOREACH(call, &connection->pool->calls, siblings)
        if (call->http2 == connection)
            end_unfinished(call, reason);
    timer_start(&connection->pool->dispatch, 0);
}

static int on_header(UNUSED nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     UNUSED size_t name_size, const uint8_t *value, UNUSED size_t value_size, UNUSED uint8_t flags,
                     void *userdata) {
    HttpCall *call = find_call(userdata, frame->hd.stream_id);
    if (!call || call->reply.status != 0)
        return 0;
    /* nghttp2 has ended both with a NUL, and checked that a status is three digits. */
    if (streq((const char *)name, ":status"))
        (void)parse_integer((const char *)value, &call->stream_status);
    else
        http_call_take_header(call, (const char *)name, (const char *)value);
    return 0;
}

static int on_data(UNUSED nghttp2_session *session, UNUSED uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *userdata) {
    HttpCall *call = find_call(userdata, stream);
    if (call && size > 0 && !http_call_take_body(call, (const char *)bytes, size))
        http_call_end(call, http_call_explain(call, CURLE_WRITE_ERROR));
    return 0;
}

static int on_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
    Http2Connection *connection = userdata;
    connection->closing |= frame->hd.type == NGHTTP2_GOAWAY;
    HttpCall *call = find_call(connection, frame->hd.stream_id);
    if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;

    if (call->reply.status == 0 && !http_call_begin_reply(call, (int)call->stream_status))
        http_call_end(call, http_call_explain(call, CURLE_WRITE_ERROR));
    else if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        call->stream = 0;
        http_call_end(call, NULL);
    }
    return 0;
}

/* A whole reply has ended its call by now. */
static int on_stream_closed(UNUSED nghttp2_session *session, int32_t stream, uint32_t code, void *userdata) {
    HttpCall *call = find_call(userdata, stream);
    if (call) {
        CLEANUP_FREE char *reason = xasprintf("the HTTP/2 stream was reset with %s", nghttp2_http2_strerror(code));
        call->stream = 0;
        end_unfinished(call, reason);
    }
    return 0;
}

static ssize_t send_bytes(UNUSED nghttp2_session *session, const uint8_t *bytes, size_t size, UNUSED int flags,
                          void *userdata) {
    Http2Connection *connection = userdata;
    size_t sent = 0;
    CURLcode code = curl_easy_send(connection->easy, bytes, size, &sent);
    if (code == CURLE_AGAIN)
        return NGHTTP2_ERR_WOULDBLOCK;
    return code == CURLE_OK ? (ssize_t)sent : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* Returns when to read again, whatever the socket says; NEVER to wait for the socket. */
static Usec receive(Http2Connection *connection) {
    /* What is left after a turn may be in OpenSSL's buffer, where it would not wake the loop. */
    for (size_t total = 0, size = 0; total < BYTES_PER_TURN; total += size) {
        uint8_t bytes[TLS_RECORD_SIZE];
        CURLcode code = curl_easy_recv(connection->easy, bytes, sizeof bytes, &size);
        if (code == CURLE_AGAIN)
            return total >= BURST_SIZE ? BURST_PAUSE : NEVER;
        ssize_t r = code == CURLE_OK && size > 0 ? nghttp2_session_mem_recv(connection->session, bytes, size) : 0;
        if (r <= 0) {
            end_connection(connection, r < 0 ? nghttp2_strerror((int)r) : NULL);
            return NEVER;
        }
    }
    return 0;
}

/* False if the connection has ended. */
static bool transmit(Http2Connection *connection) {
    if (connection->socket && nghttp2_session_send(connection->session) < 0)
        end_connection(connection, NULL);
    return connection->socket;
}

static void send_and_receive(void *userdata) {
    Http2Connection *connection = userdata;
    /* Send first. Once nghttp2 has read a lower limit on streams, it holds requests back until a watch ends. */
    Usec again = transmit(connection) ? receive(connection) : NEVER;
    if (!transmit(connection))
        return;

    bool blocked = nghttp2_session_want_write(connection->session);
    if (!blocked && !nghttp2_session_want_read(connection->session)) {
        end_connection(connection, NULL);
        return;
    }
    sd_event_source_set_io_events(connection->socket, (again == NEVER ? EPOLLIN : 0) | (blocked ? EPOLLOUT : 0));
    timer_start(&connection->io, again);
}

static int on_socket_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata) {
    send_and_receive(userdata);
    return 0;
}

/* Given valid arguments, nghttp2 fails here only for want of memory. */
static void start_session(Http2Connection *connection) {
    nghttp2_session_callbacks *callbacks = NULL;
    end_if_out_of_memory(nghttp2_session_callbacks_new(&callbacks) < 0);
    nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    end_if_out_of_memory(nghttp2_session_client_new(&connection->session, callbacks, connection) < 0);
    nghttp2_session_callbacks_del(callbacks);

    const nghttp2_settings_entry settings[] = { { NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
                                                { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE } };
    end_if_out_of_memory(
        nghttp2_submit_settings(connection->session, NGHTTP2_FLAG_NONE, settings, ELEMENTSOF(settings)) < 0);
    end_if_out_of_memory(nghttp2_session_set_local_window_size(connection->session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE) <
                         0);
}

Http2Connection *http2_new(HttpPool *pool, CURL *easy) {
    Http2Connection *connection = NEW(Http2Connection);
    *connection =
        (Http2Connection){ .pool = pool, .easy = easy, .io = { .fire = send_and_receive, .userdata = connection } };
    LIST_INSERT_HEAD(&pool->http2_connections, connection, siblings);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &connection->fd);
    start_session(connection);
    /* If the loop cannot watch the socket, the calls go as HTTP/1.1. */
    (void)sd_event_add_io(loop_get(), &connection->socket, connection->fd, EPOLLIN, on_socket_ready, connection);
    /* At once, because libcurl takes a connection for idle, and may close it, until something has been sent. */
    if (nghttp2_session_send(connection->session) < 0)
        connection->closing = true;
    return connection;
}

void http2_free(Http2Connection *connection) {
    LIST_REMOVE(connection, siblings);
    sd_event_source_disable_unref(connection->socket);
    timer_done(&connection->io);
    nghttp2_session_del(connection->session);
    /* libcurl 7.81 and older keep the socket until they next clean their cache. */
    shutdown(connection->fd, SHUT_RDWR);
    curl_multi_remove_handle(connection->pool->multi, connection->easy);
    curl_easy_cleanup(connection->easy);
    free(connection);
}

bool http2_has_room(const Http2Connection *connection) {
    uint32_t allowed =
        nghttp2_session_get_remote_settings(connection->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return connection->socket && !connection->closing && connection->n_calls < MIN(allowed, STREAM_LIMIT);
}

static nghttp2_nv field(const char *name, size_t name_size, const char *value) {
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, name_size, strlen(value), NGHTTP2_NV_FLAG_NONE };
}

#define NAMED_FIELD(name, value) field(name, strlen(name), value)

static int32_t submit(Http2Connection *connection, const HttpCall *call) {
    const char *host = startswith(call->url, "https://"), *path = host + strcspn(host, "/");
    CLEANUP_FREE char *authority = xstrndup(host, (size_t)(path - host));

    CLEANUP_FREE nghttp2_nv *fields = NULL;
    size_t count = 0;
    *APPEND(fields, count) = NAMED_FIELD(":method", "GET");
    *APPEND(fields, count) = NAMED_FIELD(":scheme", "https");
    *APPEND(fields, count) = NAMED_FIELD(":authority", authority);
    *APPEND(fields, count) = NAMED_FIELD(":path", path);
    *APPEND(fields, count) = NAMED_FIELD("user-agent", HTTP_USER_AGENT);
    STRV_FOREACH(header, call->headers) {
        const char *value = must(strstr(*header, ": "));
        *APPEND(fields, count) = field(*header, (size_t)(value - *header), value + strlen(": "));
    }
    return nghttp2_submit_request(connection->session, NULL, fields, count, NULL, NULL);
}

void http2_send(Http2Connection *connection, HttpCall *call) {
    call->http2 = connection;
    connection->n_calls++;
    http_call_run(call);

    call->stream = submit(connection, call);
    if (call->stream < 0 || !connection->socket) {
        connection->closing = true;
        end_unfinished(call, NULL);
    } else
        timer_start(&connection->io, 0);
}
