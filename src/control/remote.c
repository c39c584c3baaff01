/* The client's end of the control socket. */
#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "control/server.h"

/* The daemon reports its own timeout, if it is well. */
#define GRACE (5 * SECOND)

static int connect_to(int fd, const char *path, Usec timeout, char **error) {
    struct sockaddr_un address;
    int r = control_address(path, &address, error);
    if (r < 0)
        return r;

    const struct timeval patience = { .tv_sec = (timeout + GRACE) / SECOND };
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return 0;
    if (errno == ENOENT || errno == ECONNREFUSED)
        return -ECONNREFUSED;
    return fail(error, -EIO, "cannot connect to %s: %s%s", path, strerror(errno),
                errno == EACCES ? ". Run this as root, or as a member of the group reapd" : "");
}

/* A daemon that refuses a request hangs up early, so a failure here is left to the reply to explain. */
static void send_all(int fd, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t size = send(fd, text, left, MSG_NOSIGNAL);
        if (size < 0 && errno != EINTR)
            return;
        text += MAX(size, 0);
        left -= (size_t)MAX(size, 0);
    }
}

static int receive_line(int fd, Buffer *line) {
    while (line->size == 0 || line->data[line->size - 1] != '\n') {
        char chunk[65536];
        ssize_t size = recv(fd, chunk, sizeof chunk, 0);
        if (size == 0 || (size < 0 && errno != EINTR))
            return size < 0 ? -errno : -ECONNRESET;
        buffer_add(line, chunk, (size_t)MAX(size, 0));
    }
    return 0;
}

int remote_call(const char *path, json_object *request, Usec timeout, json_object **ret_reply, char **error) {
    CLEANUP_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int r = connect_to(fd, path, timeout, error);
    if (r < 0)
        return r;

    CLEANUP_FREE char *line = xasprintf("%s\n", json_text(request));
    CLEANUP_BUFFER Buffer reply = { 0 };
    send_all(fd, line);
    r = receive_line(fd, &reply);
    if (r == -EAGAIN)
        return fail(error, -ETIMEDOUT, "reapd has not answered for %s. To see why: systemctl status reapd",
                    format_duration(timeout + GRACE).text);
    if (r < 0)
        return fail(error, -ECONNRESET, "reapd stopped before it answered. To see what it had done: reapctl history");
    if (json_parse_own(reply.data, reply.size, ret_reply, NULL) < 0)
        return fail(error, -EBADMSG, "what listens at %s is not reapd", path);
    return 0;
}
