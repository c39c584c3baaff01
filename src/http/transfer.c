/* A call as a libcurl transfer: its options, and what libcurl calls back. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "http/private.h"

#define BUFFER_SIZE 4096L
#define BULK_BUFFER_SIZE 65536L
#define UPLOAD_BUFFER_SIZE 16384L

/* Shorter than the idle limit of any usual load balancer, so that a write seldom meets a dead connection. */
#define IDLE_CONNECTION_SECONDS 20L

/* The kernel gives up on a dead path after 25 s, whether or not there is something to send. */
#define KEEPALIVE_IDLE_SECONDS 15L
#define KEEPALIVE_INTERVAL_SECONDS 5L
#define UNACKNOWLEDGED_MILLISECONDS 25000U

static int on_resolve(UNUSED void *resolver, UNUSED void *reserved, void *userdata) {
    HttpCall *call = userdata;
    call->resolving = true;
    return 0;
}

static curl_socket_t open_socket(void *userdata, UNUSED curlsocktype purpose, struct curl_sockaddr *address) {
    HttpCall *call = userdata;
    call->resolving = false;
    if (call->phase == HTTP_ENDED || call->body_sent > 0)
        return CURL_SOCKET_BAD;

    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){ UNACKNOWLEDGED_MILLISECONDS }, sizeof(unsigned));
    call->pool->connections++;
    return fd;
}

static int close_socket(void *userdata, curl_socket_t fd) {
    HttpPool *pool = userdata;
    pool->connections--;
    return close(fd);
}

static bool is_withdrawn(HttpCall *call) {
    if (call->body_sent > 0 || !call->request.may_send || call->request.may_send(call->request.userdata))
        return false;
    text_set(&call->error, "the request was withdrawn before it was sent");
    return true;
}

#if CURL_AT_LEAST_VERSION(7, 80, 0)
/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type */
static int on_connected(void *userdata, UNUSED char *peer, UNUSED char *local, UNUSED int peer_port,
                        UNUSED int local_port) {
    HttpCall *call = userdata;
    /* This is the last moment at which nothing has been sent. Later, only the body can be held back. */
    if (call->phase == HTTP_ENDED || is_withdrawn(call))
        return CURL_PREREQFUNC_ABORT;
    call->connected = !call->opens_http2;
    call->active_at = clock_boot();
    return CURL_PREREQFUNC_OK;
}
#endif

static size_t read_body(char *into, UNUSED size_t one, size_t room, void *userdata) {
    HttpCall *call = userdata;
    if (call->phase == HTTP_ENDED || is_withdrawn(call))
        return CURL_READFUNC_ABORT;
    size_t size = MIN(room, call->body_size - call->body_sent);
    memcpy(into, call->body + call->body_sent, size);
    call->body_sent += size;
    return size;
}

/* libcurl sends a request again when a reused connection dies. It cannot without its body. */
static int refuse_rewind(void *userdata, UNUSED curl_off_t offset, UNUSED int origin) {
    const HttpCall *call = userdata;
    return call->body_sent == 0 ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static size_t on_header(char *bytes, UNUSED size_t one, size_t size, void *userdata) {
    HttpCall *call = userdata;
    if (call->phase == HTTP_ENDED)
        return 0;
    if (call->reply.status != 0)
        return size;

    CLEANUP_FREE char *copy = xstrndup(bytes, size);
    char *line = text_trim(copy), *colon = strchr(line, ':');
    if (colon) {
        *colon = '\0';
        http_call_take_header(call, line, text_trim(colon + 1));
    } else if (!*line) {
        long status = 0;
        curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
        return http_call_begin_reply(call, (int)status) ? size : 0;
    }
    return size;
}

static size_t on_body(char *bytes, UNUSED size_t one, size_t size, void *userdata) {
    HttpCall *call = userdata;
    return call->phase != HTTP_ENDED && size > 0 && http_call_take_body(call, bytes, size) ? size : 0;
}

static void set_method(HttpCall *call) {
    CURL *easy = call->easy;
    if (call->body) {
        call->curl_headers = must(curl_slist_append(call->curl_headers, "Expect:"));
        curl_easy_setopt(easy, CURLOPT_POST, 1L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body_size);
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_body);
        curl_easy_setopt(easy, CURLOPT_READDATA, call);
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, refuse_rewind);
        curl_easy_setopt(easy, CURLOPT_SEEKDATA, call);
    }
    /* libcurl repeats a request only on a reused connection, and this one has no body by which to stop that. */
    if (!streq(call->method, "GET") && call->body_size == 0)
        curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
}

void http_call_make_transfer(HttpCall *call) {
    CURL *easy = call->easy = must(curl_easy_init());
    STRV_FOREACH(header, call->headers)
        call->curl_headers = must(curl_slist_append(call->curl_headers, *header));
    if (call->pool->endpoint.host_header)
        call->curl_headers = must(curl_slist_append(call->curl_headers, call->pool->endpoint.host_header));
    http_endpoint_apply(&call->pool->endpoint, easy, call->url, call->opens_http2);
    set_method(call);

    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, (long)call->opens_http2);
    /* http2.c says why. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->curl_headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, HTTP_USER_AGENT);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->curl_error);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, IDLE_CONNECTION_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_resolve);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, call);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, call);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, call->pool);
#if CURL_AT_LEAST_VERSION(7, 80, 0)
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, call);
#endif
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, call->request.bulk ? BULK_BUFFER_SIZE : BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_BUFFER_SIZE);
}

void http_call_drop_transfer(HttpCall *call) {
    /* An HTTP/2 connection takes the handle over, but not the headers. */
    if (call->easy) {
        curl_multi_remove_handle(call->pool->multi, call->easy);
        curl_easy_cleanup(MOVE(call->easy));
    }
    curl_slist_free_all(MOVE(call->curl_headers));
}

/* For libcurl before 7.80, which does not call on_connected. 8.7 always gives a size of 0. */
static bool has_sent_something(const HttpCall *call) {
    long size = 0;
    curl_off_t ready_after = 1;
    if (call->easy)
        curl_easy_getinfo(call->easy, CURLINFO_REQUEST_SIZE, &size);
    /* The size counts a CONNECT to the proxy too. */
    if (call->easy && !isempty(call->pool->endpoint.proxy))
        curl_easy_getinfo(call->easy, CURLINFO_PRETRANSFER_TIME_T, &ready_after);
    return size > 0 && ready_after > 0;
}

bool http_call_connected(const HttpCall *call) {
    return call->connected || call->http2 || call->body_sent > 0 || call->reply.status != 0 || has_sent_something(call);
}

const char *http_call_explain(const HttpCall *call, CURLcode code) {
    if (call->error)
        return call->error;
    if ((code == CURLE_OK || call->clipped) && call->reply.status != 0)
        return NULL;
    if (code == CURLE_OK || code == CURLE_GOT_NOTHING || code == CURLE_SEND_FAIL_REWIND ||
        (code == CURLE_COULDNT_CONNECT && call->body_sent > 0))
        return "the connection closed before a reply came";
    if (code == CURLE_PARTIAL_FILE)
        return "the connection closed in the middle of the reply";
    if (code == CURLE_COULDNT_CONNECT) {
        /* libcurl's own words hold the time taken, which would make every failure look like a new one. */
        long number = 0;
        curl_easy_getinfo(call->easy, CURLINFO_OS_ERRNO, &number);
        if (isempty(call->pool->endpoint.proxy) && number != 0)
            return strerror((int)number);
        return isempty(call->pool->endpoint.proxy) ? "cannot connect" : "cannot connect to the proxy";
    }
    /* These two may quote a URL, and with it a secret. */
    if (code == CURLE_URL_MALFORMAT || code == CURLE_COULDNT_RESOLVE_PROXY)
        return curl_easy_strerror(code);
    return or_else(call->curl_error, curl_easy_strerror(code));
}
