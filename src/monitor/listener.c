#include "monitor/listener.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/queue.h>

#include "base/loop.h"
#include "base/text.h"

/* reapd(8) states these. */
#define CLIENT_LIMIT 64
#define CLIENT_LIFETIME (10 * SECOND)
#define REQUEST_LIMIT ((size_t)16 << 10)

typedef struct Client {
    int fd;
    bool dismissed;
    Listener *listener;
    Timer deadline;
    TAILQ_ENTRY(Client) link;
} Client;

struct Listener {
    struct MHD_Daemon *server;
    sd_event_source *activity;
    Timer more_work;
    TAILQ_HEAD(, Client) clients; /* oldest first, without those dismissed */
    size_t n_clients;
    PageSource source;
    void *userdata;
};

/* The library sees the end of the connection, and cleans up. */
static void dismiss(void *userdata) {
    Client *client = userdata;
    if (client->dismissed)
        return;
    client->dismissed = true;
    TAILQ_REMOVE(&client->listener->clients, client, link);
    client->listener->n_clients--;
    (void)shutdown(client->fd, SHUT_RDWR);
}

/* The library's own timeout is for silence, and at its limit it refuses new clients. With those alone, clients that
 * send a byte now and then would lock Prometheus out. */
static void on_connection(void *userdata, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code) {
    Listener *listener = userdata;
    Client *client = *context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        client->fd = -1;
        dismiss(client);
        timer_done(&client->deadline);
        free(client);
        return;
    }

    if (listener->n_clients >= CLIENT_LIMIT)
        dismiss(TAILQ_FIRST(&listener->clients));
    *context = client = NEW(Client);
    *client = (Client){
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .listener = listener,
        .deadline = { .fire = dismiss, .userdata = client },
    };
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    listener->n_clients++;
    timer_start(&client->deadline, CLIENT_LIFETIME);
}

static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection, const char *path,
                                  const char *method, UNUSED const char *version, UNUSED const char *upload,
                                  UNUSED size_t *upload_size, UNUSED void **context) {
    const Listener *listener = userdata;
    bool reads = streq(method, "GET") || streq(method, "HEAD");
    Page page = reads ? listener->source(listener->userdata, path)
                      : (Page){ .status = MHD_HTTP_METHOD_NOT_ALLOWED, .body = xstrdup("only GET and HEAD\n") };

    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(strlen(page.body), page.body, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, "Content-Type", or_else(page.content_type, "text/plain; charset=utf-8"));
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    /* A connection that was kept would meet its deadline in the middle of some later scrape. */
    MHD_add_response_header(response, "Connection", "close");
    enum MHD_Result result = MHD_queue_response(connection, page.status, response);
    MHD_destroy_response(response);
    return result;
}

static void run(void *userdata) {
    Listener *listener = userdata;
    MHD_UNSIGNED_LONG_LONG wait = 0;
    MHD_run(listener->server);
    timer_start(&listener->more_work, MHD_get_timeout(listener->server, &wait) == MHD_YES ? (Usec)wait * MSEC : NEVER);
}

static int on_activity(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata) {
    run(userdata);
    return 0;
}

static int serve_on(Listener *listener, const char *host, const char *port, char **cause) {
    const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct addrinfo *found = NULL;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code != 0 || !found)
        return fail(cause, -ENXIO, "%s", gai_strerror(code));

    /* As in Go, a name with both kinds of address means its IPv4 address. */
    const struct addrinfo *four = found;
    while (four && four->ai_family != AF_INET)
        four = four->ai_next;
    /* The library's limit also counts the clients that were dismissed a moment ago. */
    errno = EIO;
    listener->server =
        MHD_start_daemon(MHD_USE_EPOLL | (four ? 0 : MHD_USE_DUAL_STACK), 0, NULL, NULL, on_request, listener,
                         MHD_OPTION_SOCK_ADDR, (four ? four : found)->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
                         2U * CLIENT_LIMIT, MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_LIMIT,
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener, MHD_OPTION_END);
    int r = listener->server ? 0 : -errno;
    freeaddrinfo(found);
    if (listener->server)
        r = sd_event_add_io(loop_get(), &listener->activity,
                            MHD_get_daemon_info(listener->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EPOLLIN,
                            on_activity, listener);
    return r < 0 ? fail(cause, r, "%s", strerror(-r)) : 0;
}

int listener_new(const char *address, PageSource source, void *userdata, Listener **ret, char **error) {
    Listener *listener = NEW(Listener);
    *listener =
        (Listener){ .more_work = { .fire = run, .userdata = listener }, .source = source, .userdata = userdata };
    TAILQ_INIT(&listener->clients);

    const char *colon = strrchr(address, ':');
    size_t bracket = address[0] == '[';
    CLEANUP_FREE char *host = xstrndup(address + bracket, (size_t)(colon - address) - 2 * bracket), *cause = NULL;
    int r = serve_on(listener, or_else(host, "::"), colon + 1, &cause);
    if (r == -EAFNOSUPPORT && isempty(host))
        r = serve_on(listener, "0.0.0.0", colon + 1, &cause);
    if (r < 0) {
        listener_free(listener);
        return fail(error, r, "cannot listen on %s: %s", address, cause);
    }
    *ret = listener;
    return 0;
}

void listener_free(Listener *listener) {
    if (!listener)
        return;
    sd_event_source_disable_unref(listener->activity);
    timer_done(&listener->more_work);
    if (listener->server)
        MHD_stop_daemon(listener->server);
    free(listener);
}

unsigned listener_port(const Listener *listener) {
    return MHD_get_daemon_info(listener->server, MHD_DAEMON_INFO_BIND_PORT)->port;
}
