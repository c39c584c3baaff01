#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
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
#define SERVICE_VARIABLES "@(NOTIFY_SOCKET|WATCHDOG_*|LISTEN_*|JOURNAL_STREAM|INVOCATION_ID|MAINPID|SYSTEMD_EXEC_PID)"

typedef struct Pipe {
    Child *child;
    sd_event_source *source;
    Buffer text;
    size_t limit;
    bool overflowed;
} Pipe;

struct Child {
    ChildRequest request; /* without its strings */
    char *name, *error;
    bool not_found;
    pid_t pid;
    sd_event_source *process; /* NULL once it has ended, or if it never ran */
    Pipe output, diagnostics;
    Timer timeout;
};

static bool printed_too_much(const Child *child) {
    return child->request.needs_whole_output && child->output.overflowed;
}

static ssize_t pipe_read(Pipe *pipe) {
    if (!pipe->source)
        return 0;
    char bytes[16384];
    ssize_t size = read(sd_event_source_get_io_fd(pipe->source), bytes, sizeof bytes);
    if (size > 0) {
        size_t room = pipe->limit - pipe->text.size;
        pipe->overflowed |= (size_t)size > room;
        buffer_add(&pipe->text, bytes, MIN((size_t)size, room));
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        pipe->source = sd_event_source_disable_unref(pipe->source);
    return size;
}

static void finish(Child *child, int status);

static int on_pipe_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata) {
    Pipe *pipe = userdata;
    pipe_read(pipe);
    if (printed_too_much(pipe->child))
        finish(pipe->child, -1);
    return 0;
}

/* Returns the end for the child to write to. */
static int pipe_open(Pipe *pipe) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    int r = fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0
                ? -errno
                : sd_event_add_io(loop_get(), &pipe->source, ends[0], EPOLLIN, on_pipe_ready, pipe);
    if (r < 0) {
        close(ends[0]);
        close(ends[1]);
        return r;
    }
    sd_event_source_set_io_fd_own(pipe->source, true);
    return ends[1];
}

/* Does not wait for the pipe's end, which something that the child left running may hold open. */
static char *pipe_take(Pipe *pipe) {
    while (!pipe->overflowed && pipe_read(pipe) > 0)
        continue;
    return buffer_take(&pipe->text);
}

void child_cancel(Child *child) {
    if (!child)
        return;
    /* A killed process can take long to end, as on a dead network mount, so the loop takes it over and reaps it. */
    if (child->process) {
        kill(-child->pid, SIGKILL);
        sd_event_source_set_userdata(child->process, NULL);
        sd_event_source_set_floating(child->process, true);
        sd_event_source_unref(child->process);
    }
    sd_event_source_disable_unref(child->output.source);
    sd_event_source_disable_unref(child->diagnostics.source);
    buffer_done(&child->output.text);
    buffer_done(&child->diagnostics.text);
    timer_done(&child->timeout);
    free(child->name);
    free(child->error);
    free(child);
}

static void finish(Child *child, int status) {
    CLEANUP_FREE char *output = pipe_take(&child->output);
    CLEANUP_FREE char *diagnostics = pipe_take(&child->diagnostics);
    if (printed_too_much(child)) {
        text_setf(&child->error, "%s printed more than the limit of %zu bytes", child->name, OUTPUT_LIMIT);
        status = -1;
    }
    CLEANUP_FREE char *error = MOVE(child->error);
    ChildResult result = { .status = status,
                           .error = error,
                           .started = child->pid > 0,
                           .not_found = child->not_found,
                           .output = output,
                           .diagnostics = diagnostics };
    ChildRequest request = child->request;
    child_cancel(child);
    request.done(request.userdata, &result);
}

static void on_timeout(void *userdata) {
    Child *child = userdata;
    if (!child->error)
        text_setf(&child->error, "%s timed out after %s", child->name, format_duration(child->request.timeout).text);
    finish(child, -1);
}

static int on_ended(sd_event_source *source, const siginfo_t *info, void *userdata) {
    Child *child = userdata;
    if (!child)
        return sd_event_source_set_floating(source, false);
    child->process = sd_event_source_unref(source);
    if (info->si_code != CLD_EXITED)
        text_setf(&child->error, "%s was killed by signal %d", child->name, info->si_status);
    finish(child, child->error ? -1 : info->si_status);
    return 0;
}

static bool named_in(const char *assignment, char *const *list) {
    size_t length = strcspn(assignment, "=") + 1;
    STRV_FOREACH(item, list)
        if (strncmp(*item, assignment, length) == 0)
            return true;
    return false;
}

static char **build_environment(const ChildRequest *request) {
    char *const *added = request->environment;
    char **list = NULL;
    STRV_FOREACH(item, environ) {
        CLEANUP_FREE char *name = xstrndup(*item, strcspn(*item, "="));
        /* Python takes every NAME_proxy, in any case. */
        bool is_proxy = fnmatch("*_proxy", name, FNM_CASEFOLD) == 0;
        if (!pattern_matches(SERVICE_VARIABLES, name) && !named_in(*item, added) &&
            !(request->without_proxy && is_proxy))
            strv_add(&list, *item);
    }
    STRV_FOREACH(item, added)
        if (!named_in(*item, item + 1))
            strv_add(&list, *item);
    return list;
}

static int spawn(Child *child, const ChildRequest *request) {
    /* Unlike a pipe, this takes all of the input at once. */
    CLEANUP_CLOSE int input = file_in_memory(or_else(request->input, ""));
    CLEANUP_CLOSE int output = pipe_open(&child->output);
    CLEANUP_CLOSE int diagnostics = pipe_open(&child->diagnostics);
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
    int r = -posix_spawnp(&child->pid, request->argv[0], &actions, &attributes, request->argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (r < 0)
        return r;

    r = sd_event_add_child(loop_get(), &child->process, child->pid, WEXITED, on_ended, child);
    if (r < 0 && kill(-child->pid, SIGKILL) == 0)
        waitpid(child->pid, NULL, 0);
    return r;
}

Child *child_start(const ChildRequest *request) {
    Child *child = NEW(Child);
    child->request = *request;
    if (request->timeout <= 0)
        child->request.timeout = DEFAULT_TIMEOUT;
    child->name = xstrdup(request->argv[0]);
    child->output = (Pipe){ .child = child, .limit = OUTPUT_LIMIT };
    child->diagnostics = (Pipe){ .child = child, .limit = DIAGNOSTICS_LIMIT };
    child->timeout = (Timer){ .fire = on_timeout, .userdata = child };

    int r = spawn(child, request);
    child->not_found = r == -ENOENT;
    if (child->not_found)
        text_setf(&child->error, "%s was not found", child->name);
    else if (r < 0)
        text_setf(&child->error, "cannot run %s: %s", child->name, strerror(-r));
    timer_start(&child->timeout, r < 0 ? 0 : child->request.timeout);
    return child;
}
