#include "http/trunk.h"

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

/* What nghttp2 takes a server to allow until it has said. */
#define MOST_STREAMS 100
/* Every byte is used as it is read, so TCP's own window is flow control enough. */
#define WINDOW_SIZE (1 << 30)
#define TLS_RECORD_SIZE 16384
#define BYTES_PER_TURN (16 * (size_t)TLS_RECORD_SIZE)
/* While much is arriving, it costs less to let some gather than to wake for each record. */
#define FLOOD_SIZE 4096
#define FLOOD_PAUSE LOOP_SLICE

struct HttpTrunk {
    HttpLink *link;
    CURL *easy;
    curl_socket_t fd;
    sd_event_source *socket; /* NULL once the connection is over */
    Timer turn;

    nghttp2_session *session;
    LIST_HEAD(, HttpCall) calls;
    size_t n_calls;
    bool closing; /* it takes no new stream */
};

static HttpCall *call_on(const HttpTrunk *trunk, int32_t stream) {
    HttpCall *call;
    LIST_FOREACH(call, &trunk->calls, fellows)
        if (call->stream == stream)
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
    http_trunk_drop(call);
    call->alone = true;
    http_call_queue(call);
}

/* REASON is NULL if the connection closed or broke. */
static void hang_up(HttpTrunk *trunk, const char *reason) {
    trunk->closing = true;
    trunk->socket = sd_event_source_disable_unref(trunk->socket);
    while (!LIST_EMPTY(&trunk->calls))
        end_unfinished(LIST_FIRST(&trunk->calls), reason);
    timer_start(&trunk->link->chores, 0);
}

static int on_header(UNUSED nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     UNUSED size_t name_size, const uint8_t *value, UNUSED size_t value_size, UNUSED uint8_t flags,
                     void *userdata) {
    HttpCall *call = call_on(userdata, frame->hd.stream_id);
    if (!call || call->reply.status != 0)
        return 0;
    /* nghttp2 has ended both with a NUL, and checked that a status is three digits. */
    if (streq((const char *)name, ":status"))
        (void)parse_integer((const char *)value, &call->stream_status);
    else
        http_call_take_header(call, (const char *)name, (const char *)value);
    return 0;
}

static void end_refused(HttpCall *call) {
    http_call_end(call, http_call_explain(call, CURLE_WRITE_ERROR));
}

static int on_data(UNUSED nghttp2_session *session, UNUSED uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *userdata) {
    HttpCall *call = call_on(userdata, stream);
    if (call && size > 0 && !http_call_take_body(call, (const char *)bytes, size))
        end_refused(call);
    return 0;
}

static int on_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *userdata) {
    HttpTrunk *trunk = userdata;
    trunk->closing |= frame->hd.type == NGHTTP2_GOAWAY;
    HttpCall *call = call_on(trunk, frame->hd.stream_id);
    if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;

    if (call->reply.status == 0 && !http_call_begin_reply(call, (int)call->stream_status))
        end_refused(call);
    else if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        call->stream = 0;
        http_call_end(call, NULL);
    }
    return 0;
}

/* A whole reply has ended its call by now. */
static int on_stream_closed(UNUSED nghttp2_session *session, int32_t stream, uint32_t code, void *userdata) {
    HttpCall *call = call_on(userdata, stream);
    if (call) {
        CLEANUP_FREE char *reason = xasprintf("the HTTP/2 stream was reset with %s", nghttp2_http2_strerror(code));
        call->stream = 0;
        end_unfinished(call, reason);
    }
    return 0;
}

static ssize_t send_bytes(UNUSED nghttp2_session *session, const uint8_t *bytes, size_t size, UNUSED int flags,
                          void *userdata) {
    HttpTrunk *trunk = userdata;
    size_t sent = 0;
    CURLcode code = curl_easy_send(trunk->easy, bytes, size, &sent);
    if (code == CURLE_AGAIN)
        return NGHTTP2_ERR_WOULDBLOCK;
    return code == CURLE_OK ? (ssize_t)sent : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* Returns when to read again, whatever the socket says; NEVER to wait for the socket. */
static Usec receive(HttpTrunk *trunk) {
    /* What is left after a turn may be in OpenSSL's buffer, where it would not wake the loop. */
    for (size_t total = 0, size = 0; total < BYTES_PER_TURN; total += size) {
        uint8_t bytes[TLS_RECORD_SIZE];
        CURLcode code = curl_easy_recv(trunk->easy, bytes, sizeof bytes, &size);
        if (code == CURLE_AGAIN)
            return total >= FLOOD_SIZE ? FLOOD_PAUSE : NEVER;
        ssize_t r = code == CURLE_OK && size > 0 ? nghttp2_session_mem_recv(trunk->session, bytes, size) : 0;
        if (r <= 0) {
            hang_up(trunk, r < 0 ? nghttp2_strerror((int)r) : NULL);
            return NEVER;
        }
    }
    return 0;
}

/* False if the connection is over. */
static bool transmit(HttpTrunk *trunk) {
    if (trunk->socket && nghttp2_session_send(trunk->session) < 0)
        hang_up(trunk, NULL);
    return trunk->socket;
}

static void turn(void *userdata) {
    HttpTrunk *trunk = userdata;
    /* Requests leave first. Once it has read of a lower limit, nghttp2 would keep some back until a watch ends. */
    Usec again = transmit(trunk) ? receive(trunk) : NEVER;
    if (!transmit(trunk))
        return;

    bool blocked = nghttp2_session_want_write(trunk->session);
    if (!blocked && !nghttp2_session_want_read(trunk->session)) {
        hang_up(trunk, NULL);
        return;
    }
    sd_event_source_set_io_events(trunk->socket, (again == NEVER ? EPOLLIN : 0) | (blocked ? EPOLLOUT : 0));
    timer_start(&trunk->turn, again);
}

static int on_socket_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata) {
    turn(userdata);
    return 0;
}

/* Given valid arguments, nghttp2 fails these only for want of memory. */
static void require(int r) {
    if (r < 0)
        must(NULL);
}

static void start_session(HttpTrunk *trunk) {
    nghttp2_session_callbacks *callbacks = NULL;
    require(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    require(nghttp2_session_client_new(&trunk->session, callbacks, trunk));
    nghttp2_session_callbacks_del(callbacks);

    const nghttp2_settings_entry settings[] = { { NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
                                                { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE } };
    require(nghttp2_submit_settings(trunk->session, NGHTTP2_FLAG_NONE, settings, ELEMENTSOF(settings)));
    require(nghttp2_session_set_local_window_size(trunk->session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE));
}

HttpTrunk *http_trunk_new(HttpLink *link, CURL *easy) {
    HttpTrunk *trunk = NEW(HttpTrunk);
    *trunk = (HttpTrunk){ .link = link, .easy = easy, .turn = { .fire = turn, .userdata = trunk } };
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &trunk->fd);
    start_session(trunk);
    /* If the loop cannot watch the socket, the calls go as HTTP/1.1. */
    (void)sd_event_add_io(loop_get(), &trunk->socket, trunk->fd, EPOLLIN, on_socket_ready, trunk);
    /* At once, because libcurl takes a connection for idle, and may close it, until something has been sent. */
    if (nghttp2_session_send(trunk->session) < 0)
        trunk->closing = true;
    return trunk;
}

void http_trunk_free(HttpTrunk *trunk) {
    sd_event_source_disable_unref(trunk->socket);
    timer_done(&trunk->turn);
    nghttp2_session_del(trunk->session);
    /* libcurl 7.81 and older keep the socket until they next clean their cache. */
    shutdown(trunk->fd, SHUT_RDWR);
    curl_multi_remove_handle(trunk->link->multi, trunk->easy);
    curl_easy_cleanup(trunk->easy);
    free(trunk);
}

bool http_trunk_has_room(const HttpTrunk *trunk) {
    uint32_t allowed = nghttp2_session_get_remote_settings(trunk->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return trunk->socket && !trunk->closing && trunk->n_calls < MIN(allowed, MOST_STREAMS);
}

bool http_trunk_spent(const HttpTrunk *trunk) {
    return trunk->n_calls == 0 && !http_trunk_has_room(trunk);
}

static nghttp2_nv field(const char *name, size_t name_size, const char *value) {
    return (nghttp2_nv){ (uint8_t *)name, (uint8_t *)value, name_size, strlen(value), NGHTTP2_NV_FLAG_NONE };
}

#define NAMED_FIELD(name, value) field(name, strlen(name), value)

static int32_t submit(HttpTrunk *trunk, const HttpCall *call) {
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
    return nghttp2_submit_request(trunk->session, NULL, fields, count, NULL, NULL);
}

void http_trunk_carry(HttpTrunk *trunk, HttpCall *call) {
    call->trunk = trunk;
    LIST_INSERT_HEAD(&trunk->calls, call, fellows);
    trunk->n_calls++;
    http_call_run(call);

    call->stream = submit(trunk, call);
    if (call->stream < 0 || !trunk->socket) {
        trunk->closing = true;
        end_unfinished(call, NULL);
    } else
        timer_start(&trunk->turn, 0);
}

void http_trunk_drop(HttpCall *call) {
    HttpTrunk *trunk = MOVE(call->trunk);
    LIST_REMOVE(call, fellows);
    trunk->n_calls--;
    if (call->stream > 0 && trunk->socket) {
        require(nghttp2_submit_rst_stream(trunk->session, NGHTTP2_FLAG_NONE, call->stream, NGHTTP2_CANCEL));
        timer_start(&trunk->turn, 0);
    }
    if (trunk->closing)
        timer_start(&trunk->link->chores, 0);
}
