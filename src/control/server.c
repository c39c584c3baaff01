#include "control/server.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/user.h"
#include "control/handlers.h"

#define REQUEST_LIMIT ((size_t)256 * 1024)
#define REQUEST_TIMEOUT (5 * SECOND)
#define REPLY_TIMEOUT (30 * SECOND)
/* Counted for each user, so that no one can lock root out. */
#define CONNECTIONS_PER_USER 32
#define UNPRIVILEGED_CONNECTIONS 64
#define ACCEPT_PAUSE SECOND

typedef struct Connection {
    ControlServer *server;
    int fd;
    uid_t uid;
    sd_event_source *source;
    Timer deadline;
    Buffer buffer; /* the request, and then the reply */
    size_t sent;
    Call *call;
    bool replying;
    LIST_ENTRY(Connection) link;
} Connection;

struct ControlServer {
    Fleet *fleet;
    char *path;
    int fd;
    struct stat file;
    sd_event_source *source;
    Timer resume;
    char *user; /* looked up once, since a name service may hang */
    LIST_HEAD(, Connection) connections;
};

static bool is_privileged(uid_t uid) {
    return uid == 0 || uid == geteuid();
}

static void connection_free(void *pointer) {
    Connection *connection = pointer;
    LIST_REMOVE(connection, link);
    call_free(connection->call);
    timer_done(&connection->deadline);
    sd_event_source_disable_unref(connection->source);
    close(connection->fd);
    buffer_done(&connection->buffer);
    free(connection);
}

static void send_more(Connection *connection) {
    const Buffer *reply = &connection->buffer;
    ssize_t size = send(connection->fd, reply->data + connection->sent, reply->size - connection->sent, MSG_NOSIGNAL);
    if (size > 0)
        connection->sent += (size_t)size;

    bool failed = size < 0 && errno != EAGAIN && errno != EINTR;
    if (failed || connection->sent == reply->size || sd_event_source_set_io_events(connection->source, EPOLLOUT) < 0)
        connection_free(connection);
}

static void send_reply(void *userdata, json_object *reply) {
    Connection *connection = userdata;
    buffer_done(&connection->buffer);
    buffer_add_text(&connection->buffer, json_text(reply));
    buffer_add_text(&connection->buffer, "\n");
    call_free(MOVE(connection->call));
    connection->replying = true;
    timer_start(&connection->deadline, REPLY_TIMEOUT);
    send_more(connection);
}

static void refuse(Connection *connection, const char *message) {
    CLEANUP_JSON json_object *reply = error_reply(EXIT_FAILURE, message);
    send_reply(connection, reply);
}

static void start_call(Connection *connection) {
    CLEANUP_JSON json_object *request = NULL;
    CLEANUP_FREE char *cause = NULL;
    if (json_parse(connection->buffer.data, connection->buffer.size, &request, &cause) < 0 ||
        !json_get_string(request, "command")) {
        refuse(connection, or_else(cause, "the request is not a JSON object with a command"));
        return;
    }
    /* A hang-up is still reported. */
    if (sd_event_source_set_io_events(connection->source, 0) < 0) {
        connection_free(connection);
        return;
    }
    timer_done(&connection->deadline);

    Caller caller = { .privileged = is_privileged(connection->uid) };
    if (caller.privileged)
        caller.user = connection->uid == 0 ? "root" : connection->server->user;
    const Handler *handler = handler_find(json_get_string(request, "command"));
    connection->call = call_start(connection->server->fleet, handler, request, caller, send_reply, connection);
}

static void receive_more(Connection *connection) {
    char chunk[16384];
    ssize_t size = recv(connection->fd, chunk, sizeof chunk, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        connection_free(connection);
        return;
    }

    const char *end = memchr(chunk, '\n', (size_t)size);
    buffer_add(&connection->buffer, chunk, (size_t)(end ? end - chunk : size));
    if (connection->buffer.size > REQUEST_LIMIT)
        refuse(connection, "the request is larger than the limit of 256 KiB");
    else if (end)
        start_call(connection);
}

static int on_connection_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata) {
    Connection *connection = userdata;
    if (connection->replying)
        send_more(connection);
    else if (connection->call)
        connection_free(connection);
    else
        receive_more(connection);
    return 0;
}

static bool has_too_many(const ControlServer *server, uid_t uid) {
    size_t own = 0, unprivileged = 0;
    const Connection *connection = NULL;
    LIST_FOREACH(connection, &server->connections, link) {
        own += connection->uid == uid;
        unprivileged += !is_privileged(connection->uid);
    }
    return own > CONNECTIONS_PER_USER || (!is_privileged(uid) && unprivileged > UNPRIVILEGED_CONNECTIONS);
}

static void resume_accepting(void *userdata) {
    sd_event_source_set_enabled(((ControlServer *)userdata)->source, SD_EVENT_ON);
}

static int on_accept(sd_event_source *source, int listener, UNUSED uint32_t events, void *userdata) {
    ControlServer *server = userdata;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        /* Out of descriptors, the socket would stay ready and keep the loop spinning. */
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            log_warning("cannot accept a connection on %s: %s", server->path, strerror(errno));
            sd_event_source_set_enabled(source, SD_EVENT_OFF);
            timer_start(&server->resume, ACCEPT_PAUSE);
        }
        return 0;
    }

    Connection *connection = NEW(Connection);
    *connection = (Connection){ .server = server, .fd = fd, .deadline = { connection_free, connection } };
    LIST_INSERT_HEAD(&server->connections, connection, link);

    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        sd_event_add_io(loop_get(), &connection->source, fd, EPOLLIN, on_connection_ready, connection) < 0) {
        connection_free(connection);
        return 0;
    }
    connection->uid = peer.uid;
    timer_start(&connection->deadline, REQUEST_TIMEOUT);
    if (has_too_many(server, peer.uid))
        refuse(connection, "reapd is serving too many requests; try again in a moment");
    return 0;
}

int control_address(const char *path, struct sockaddr_un *ret, char **error) {
    *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof ret->sun_path)
        return fail(error, -ENAMETOOLONG, "ControlSocket=%s is longer than the %zu bytes that a socket's path can have",
                    path, sizeof ret->sun_path - 1);
    memcpy(ret->sun_path, path, strlen(path) + 1);
    return 0;
}

/* Removes a socket that a dead daemon left, and nothing else. */
static int clear_path(const struct sockaddr_un *address, char **error) {
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return fail(error, -EEXIST, "cannot listen on %s: it exists, and is not a socket", path);

    CLEANUP_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)address, sizeof *address) == 0 || errno != ECONNREFUSED)
        return fail(error, -EADDRINUSE, "cannot listen on %s: another reapd is using it", path);
    unlink(path);
    return 0;
}

static int listen_at(ControlServer *server, const struct sockaddr_un *address) {
    server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->fd < 0)
        return -errno;

    int r = make_parents(server->path);
    if (r < 0)
        return r;
    /* No one can connect before listen, so the mode is right in time. */
    if (bind(server->fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        lstat(server->path, &server->file) < 0 || chmod(server->path, 0660) < 0 || listen(server->fd, SOMAXCONN) < 0)
        return -errno;
    return sd_event_add_io(loop_get(), &server->source, server->fd, EPOLLIN, on_accept, server);
}

int control_server_new(Fleet *fleet, const char *path, ControlServer **ret, char **error) {
    struct sockaddr_un address;
    int r = control_address(path, &address, error);
    if (r >= 0)
        r = clear_path(&address, error);
    if (r < 0)
        return r;

    CLEANUP(control_server_freep) ControlServer *server = NEW(ControlServer);
    *server = (ControlServer){
        .fleet = fleet,
        .path = xstrdup(path),
        .resume = { .fire = resume_accepting, .userdata = server },
        .user = user_name(geteuid()),
    };
    r = listen_at(server, &address);
    if (r < 0)
        return fail(error, r, "cannot listen on %s: %s", path, strerror(-r));
    *ret = MOVE(server);
    return 0;
}

void control_server_free(ControlServer *server) {
    for (Connection *connection = LIST_FIRST(&server->connections), *next = NULL; connection; connection = next) {
        next = LIST_NEXT(connection, link);
        connection_free(connection);
    }

    /* The path may be another daemon's by now. */
    struct stat file;
    if (lstat(server->path, &file) == 0 && file.st_dev == server->file.st_dev && file.st_ino == server->file.st_ino)
        unlink(server->path);
    timer_done(&server->resume);
    sd_event_source_disable_unref(server->source);
    closep(&server->fd);
    free(server->path);
    free(server->user);
    free(server);
}
