#include "report/listener.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/text.h"

/* docs/monitoring.md states these. */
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
    unsigned port;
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

/* The library's own timeout is for silence, and a full house turns newcomers away. With those alone, clients that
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

static int open_socket(const struct addrinfo *address) {
    CLEANUP_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    (void)setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (address->ai_family == AF_INET6)
        (void)setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    int listening = fd;
    fd = -1;
    return listening;
}

static int listen_on_host(const char *host, const char *port, char **cause) {
    const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct addrinfo *found = NULL;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code != 0 || !found)
        return fail(cause, -ENXIO, "%s", gai_strerror(code));

    /* As in Go, a name with both kinds of address means its IPv4 address. */
    const struct addrinfo *chosen = found;
    while (chosen && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    int fd = open_socket(chosen ? chosen : found);
    freeaddrinfo(found);
    return fd < 0 ? fail(cause, fd, "%s", strerror(-fd)) : fd;
}

static int listen_on(const char *address, char **cause) {
    const char *colon = strrchr(address, ':');
    size_t bracket = address[0] == '[';
    CLEANUP_FREE char *host = xstrndup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    int fd = listen_on_host(or_else(host, "::"), colon + 1, cause);
    return fd == -EAFNOSUPPORT && isempty(host) ? listen_on_host("0.0.0.0", colon + 1, cause) : fd;
}

static unsigned port_of(int fd) {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address = { 0 };
    if (getsockname(fd, &address.any, &(socklen_t){ sizeof address }) < 0)
        return 0;
    return ntohs(address.any.sa_family == AF_INET6 ? address.six.sin6_port : address.four.sin_port);
}

static int watch_server(Listener *listener) {
    int fd = MHD_get_daemon_info(listener->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    return sd_event_add_io(loop_get(), &listener->activity, fd, EPOLLIN, on_activity, listener);
}

int listener_new(const char *address, PageSource source, void *userdata, Listener **ret, char **error) {
    CLEANUP_FREE char *cause = NULL;
    int fd = listen_on(address, &cause);
    if (fd < 0)
        return fail(error, fd, "cannot listen on %s: %s", address, cause);

    Listener *listener = NEW(Listener);
    *listener = (Listener){
        .more_work = { .fire = run, .userdata = listener },
        .port = port_of(fd),
        .source = source,
        .userdata = userdata,
    };
    TAILQ_INIT(&listener->clients);
    /* The library's limit also counts those that were dismissed a moment ago. */
    listener->server =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET, fd,
                         MHD_OPTION_CONNECTION_LIMIT, 2U * CLIENT_LIMIT, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                         REQUEST_LIMIT, MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener, MHD_OPTION_END);
    int r = listener->server ? watch_server(listener) : -EIO;
    if (r < 0) {
        listener_free(listener);
        return fail(error, r, "cannot serve on %s: %s", address, strerror(-r));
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
    return listener->port;
}
