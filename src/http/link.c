#include "http/link.h"

#include "base/text.h"

#define IDLE_CONNECTION_LIMIT 32L

/* From 8.20 a look-up can outlive its transfer, and without this curl_multi_cleanup waits for it. Given by its number,
 * so that it also holds where libcurl is upgraded after the build. Older releases refuse it. */
#if !CURL_AT_LEAST_VERSION(8, 20, 0)
#define CURLMOPT_QUICK_EXIT ((CURLMoption)21)
#endif

static void turn(HttpLink *link, curl_socket_t fd, int events) {
    int running;
    curl_multi_socket_action(link->multi, fd, events, &running);
    link->turned(link);
}

static int on_socket_ready(UNUSED sd_event_source *source, int fd, uint32_t events, void *userdata) {
    turn(userdata, fd,
         (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    return 0;
}

static void on_curl_timer(void *userdata) {
    turn(userdata, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(UNUSED CURL *easy, curl_socket_t fd, int what, void *userdata, void *assigned) {
    HttpLink *link = userdata;
    sd_event_source *source = assigned;
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);

    /* If the loop cannot watch the socket, its calls run into their deadlines. */
    if (what == CURL_POLL_REMOVE)
        sd_event_source_disable_unref(source);
    else if (source)
        sd_event_source_set_io_events(source, events);
    else if (sd_event_add_io(loop_get(), &source, fd, events, on_socket_ready, link) >= 0)
        curl_multi_assign(link->multi, fd, source);
    return 0;
}

static int set_curl_timer(UNUSED CURLM *multi, long milliseconds, void *userdata) {
    HttpLink *link = userdata;
    timer_start(&link->curl_timer, milliseconds < 0 ? NEVER : milliseconds * MSEC);
    return 0;
}

int http_link_new(const char *origin, const HttpOptions *options, HttpLink **ret, char **error) {
    HttpTls *tls = NULL;
    int r = http_tls_new(options, &tls, error);
    if (r < 0)
        return r;

    HttpLink *link = NEW(HttpLink);
    TAILQ_INIT(&link->calls);
    link->tls = tls;
    link->route = http_route_choose(origin, options);
    /* The variable is client-go's. */
    link->http2 = http_route_suits_http2(&link->route) && isempty(getenv("DISABLE_HTTP2"));

    link->curl_timer = (Timer){ .fire = on_curl_timer, .userdata = link };
    link->multi = must(curl_multi_init());
    curl_multi_setopt(link->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(link->multi, CURLMOPT_SOCKETDATA, link);
    curl_multi_setopt(link->multi, CURLMOPT_TIMERFUNCTION, set_curl_timer);
    curl_multi_setopt(link->multi, CURLMOPT_TIMERDATA, link);
    curl_multi_setopt(link->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTION_LIMIT);
    curl_multi_setopt(link->multi, CURLMOPT_QUICK_EXIT, 1L);
    *ret = link;
    return 0;
}

void http_link_free(HttpLink *link) {
    curl_multi_cleanup(link->multi);
    timer_done(&link->curl_timer);
    timer_done(&link->chores);
    http_route_done(&link->route);
    http_tls_free(link->tls);
    free(link->trunks);
    free(link);
}
