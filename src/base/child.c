#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/text.h"

#define OUTPUT_LIMIT ((size_t)1 << 20)
#define DIAGNOSTICS_LIMIT ((size_t)64 << 10)
#define DEFAULT_TIMEOUT MINUTE

/* Children are few and brief. Asking after them needs no SIGCHLD handling from the program. */
#define POLL_INTERVAL (100 * MSEC)
#define POLL_INTERVAL_AT_END (2 * MSEC)

typedef struct Outlet {
    Child *child;
    sd_event_source *source;
    Buffer text;
    size_t limit;
    bool overflowed;
} Outlet;

struct Child {
    ChildRequest request; /* without its strings */
    char *name, *error;
    bool not_found;
    pid_t pid; /* 0 once it is reaped, or if it never ran */
    Outlet output, diagnostics;
    Timer timer;
    Usec deadline, interval;
};

static void reap_killed(void *userdata);

/* A killed process can take long to go, as on a dead network mount, so nothing waits for it. */
static struct {
    pid_t *pids;
    size_t count;
    Timer timer;
} killed = { .timer = { .fire = reap_killed } };

static void reap_killed(UNUSED void *userdata) {
    for (size_t i = killed.count; i-- > 0;)
        if (waitpid(killed.pids[i], NULL, WNOHANG) != 0)
            killed.pids[i] = killed.pids[--killed.count];
    if (killed.count > 0)
        timer_start(&killed.timer, POLL_INTERVAL);
    else {
        free(MOVE(killed.pids));
        timer_done(&killed.timer);
    }
}

static void child_kill(Child *child) {
    if (child->pid <= 0)
        return;
    kill(-child->pid, SIGKILL);
    *APPEND(killed.pids, killed.count) = child->pid;
    child->pid = 0;
    timer_start(&killed.timer, POLL_INTERVAL);
}

static ssize_t outlet_read(Outlet *outlet) {
    if (!outlet->source)
        return 0;
    char bytes[16384];
    ssize_t size = read(sd_event_source_get_io_fd(outlet->source), bytes, sizeof bytes);
    if (size > 0) {
        size_t room = outlet->limit - outlet->text.size;
        outlet->overflowed |= (size_t)size > room;
        buffer_add(&outlet->text, bytes, MIN((size_t)size, room));
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        outlet->source = sd_event_source_disable_unref(outlet->source);
    return size;
}

static int on_outlet_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata) {
    Outlet *outlet = userdata;
    if (outlet_read(outlet) == 0) {
        outlet->child->interval = POLL_INTERVAL_AT_END;
        timer_start(&outlet->child->timer, 0);
    }
    return 0;
}

/* Returns the end for the child to write to. */
static int outlet_open(Outlet *outlet) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    int r = fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0
                ? -errno
                : sd_event_add_io(loop_get(), &outlet->source, ends[0], EPOLLIN, on_outlet_ready, outlet);
    if (r < 0) {
        close(ends[0]);
        close(ends[1]);
        return r;
    }
    sd_event_source_set_io_fd_own(outlet->source, true);
    return ends[1];
}

/* Does not wait for the pipe's end, which something that the child left running may hold open. */
static char *outlet_take(Outlet *outlet) {
    while (!outlet->overflowed && outlet_read(outlet) > 0)
        continue;
    return buffer_take(&outlet->text);
}

void child_cancel(Child *child) {
    if (!child)
        return;
    child_kill(child);
    sd_event_source_disable_unref(child->output.source);
    sd_event_source_disable_unref(child->diagnostics.source);
    buffer_done(&child->output.text);
    buffer_done(&child->diagnostics.text);
    timer_done(&child->timer);
    free(child->name);
    free(child->error);
    free(child);
}

static bool said_too_much(const Child *child) {
    return child->request.needs_whole_output && child->output.overflowed;
}

static void child_finish(Child *child, int status) {
    CLEANUP_FREE char *output = outlet_take(&child->output);
    CLEANUP_FREE char *diagnostics = outlet_take(&child->diagnostics);
    if (said_too_much(child)) {
        text_setf(&child->error, "%s printed more than the limit of %zu bytes", child->name, OUTPUT_LIMIT);
        status = -1;
    }
    CLEANUP_FREE char *error = MOVE(child->error);
    ChildResult result = {
        .status = status, .error = error, .not_found = child->not_found, .output = output, .diagnostics = diagnostics
    };
    ChildRequest request = child->request;
    child_cancel(child);
    request.done(request.userdata, &result);
}

static void on_child_timer(void *userdata) {
    Child *child = userdata;
    if (child->error || said_too_much(child)) {
        child_finish(child, -1);
        return;
    }

    int status = 0;
    pid_t ended = waitpid(child->pid, &status, WNOHANG);
    Usec left = child->deadline - clock_boot();
    if (ended == 0 && left > 0) {
        timer_start(&child->timer, MIN(child->interval, left));
        child->interval = MIN(2 * child->interval, POLL_INTERVAL);
        return;
    }

    if (ended == 0)
        text_setf(&child->error, "%s timed out after %s", child->name, format_duration(child->request.timeout).text);
    else if (ended < 0)
        text_setf(&child->error, "cannot wait for %s: %s", child->name, strerror(errno));
    else if (WIFSIGNALED(status))
        text_setf(&child->error, "%s was killed by signal %d", child->name, WTERMSIG(status));
    if (ended != 0)
        child->pid = 0;
    child_finish(child, child->error ? -1 : WEXITSTATUS(status));
}

static bool named_in(const char *assignment, char *const *list) {
    size_t length = strcspn(assignment, "=") + 1;
    STRV_FOREACH(item, list)
        if (strncmp(*item, assignment, length) == 0)
            return true;
    return false;
}

static bool is_for_the_service(const char *assignment) {
    static const char *const prefixes[] = { "NOTIFY_SOCKET=", "WATCHDOG_", "LISTEN_",          "JOURNAL_STREAM=",
                                            "INVOCATION_ID=", "MAINPID=",  "SYSTEMD_EXEC_PID=" };
    ARRAY_FOREACH(prefix, prefixes, ELEMENTSOF(prefixes))
        if (startswith(assignment, *prefix))
            return true;
    return false;
}

/* Python takes every NAME_proxy, in any case. */
static bool names_proxy(const char *assignment) {
    const char *found = strcasestr(assignment, "_proxy=");
    return found && found < strchr(assignment, '=');
}

static char **build_environment(const ChildRequest *request) {
    char *const *added = request->environment;
    char **list = NULL;
    STRV_FOREACH(item, environ)
        if (!is_for_the_service(*item) && !named_in(*item, added) && !(request->without_proxy && names_proxy(*item)))
            strv_add(&list, *item);
    STRV_FOREACH(item, added)
        if (!named_in(*item, item + 1))
            strv_add(&list, *item);
    return list;
}

static int spawn(Child *child, const ChildRequest *request) {
    /* Unlike a pipe, this takes all of the input at once. */
    CLEANUP_CLOSE int input = file_in_memory(or_else(request->input, ""));
    CLEANUP_CLOSE int output = outlet_open(&child->output);
    CLEANUP_CLOSE int diagnostics = outlet_open(&child->diagnostics);
    if (input < 0 || output < 0 || diagnostics < 0)
        return MIN(input, MIN(output, diagnostics));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    end_if_out_of_memory(posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ||
                         posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
                         posix_spawn_file_actions_adddup2(&actions, diagnostics, STDERR_FILENO) ||
                         posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1));

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    CLEANUP_STRV char **environment = build_environment(request);
    pid_t pid;
    int r = posix_spawnp(&pid, request->argv[0], &actions, &attributes, request->argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (r == 0)
        child->pid = pid;
    return -r;
}

Child *child_start(const ChildRequest *request) {
    Child *child = NEW(Child);
    child->request = *request;
    if (request->timeout <= 0)
        child->request.timeout = DEFAULT_TIMEOUT;
    child->name = xstrdup(request->argv[0]);
    child->output = (Outlet){ .child = child, .limit = OUTPUT_LIMIT };
    child->diagnostics = (Outlet){ .child = child, .limit = DIAGNOSTICS_LIMIT };
    child->timer = (Timer){ .fire = on_child_timer, .userdata = child };
    child->deadline = usec_add(clock_boot(), child->request.timeout);
    child->interval = POLL_INTERVAL;

    int r = spawn(child, request);
    child->not_found = r == -ENOENT;
    if (child->not_found)
        text_setf(&child->error, "%s was not found", child->name);
    else if (r < 0)
        text_setf(&child->error, "cannot run %s: %s", child->name, strerror(-r));
    timer_start(&child->timer, 0);
    return child;
}
