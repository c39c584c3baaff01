#include "reapctl/session.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/user.h"
#include "control/handlers.h"
#include "control/server.h"
#include "reapctl/configuration.h"
#include "reapctl/output.h"

/* `reapd --once` and another reapctl hold the lock and have no socket; so has a daemon that is just starting. */
#define LOCK_PATIENCE (30 * SECOND)
#define LOCK_POLL (100 * MSEC)
#define DRAIN_TIMEOUT (5 * SECOND)

struct Session {
    const Invocation *invocation;
    char *user;
    Config *daemon; /* [Daemon] only */
    Store *store;
    Fleet *fleet;
    bool writes;
    bool beside_daemon; /* one runs, with another configuration */
};

Session *session_new(const Invocation *invocation) {
    Session *session = NEW(Session);
    *session = (Session){ .invocation = invocation, .user = user_name(geteuid()) };
    return session;
}

static bool is_drained(void *fleet) {
    return reporter_idle(((Fleet *)fleet)->reporter);
}

static void close_fleet(Session *session) {
    if (session->fleet) {
        loop_run_until(is_drained, session->fleet, DRAIN_TIMEOUT);
        fleet_stop(session->fleet);
        fleet_free(MOVE(session->fleet));
    }
    store_close(MOVE(session->store));
}

void session_free(Session *session) {
    close_fleet(session);
    config_free(session->daemon);
    free(session->user);
    free(session);
}

json_object *request_new(const Invocation *invocation, const char *command) {
    json_object *request = json_new_object();
    json_set_string(request, "command", command);
    json_set_string(request, "cluster", invocation->cluster);
    json_set_string(request, "namespace", invocation->namespace);
    json_set_string(request, "sudo_user", getenv("SUDO_USER"));
    return request;
}

/* The home too, since that is where a kubeconfig's exec plugin keeps its cache. */
int become_owner(const char *directory) {
    struct stat file;
    if (geteuid() != 0 || stat(directory, &file) < 0 || file.st_uid == 0)
        return 0;
    const struct passwd *owner = getpwuid(file.st_uid);
    gid_t group = owner ? owner->pw_gid : file.st_gid;
    if (setenv("HOME", owner ? owner->pw_dir : directory, 1) < 0 ||
        (owner ? initgroups(owner->pw_name, group) : setgroups(0, NULL)) < 0 || setgid(group) < 0 ||
        setuid(file.st_uid) < 0)
        return print_error(EXIT_FAILURE, "cannot become the owner of %s: %s", directory, strerror(errno));
    return 0;
}

static bool owns(const char *directory) {
    struct stat file;
    return geteuid() == 0 || (stat(directory, &file) < 0 ? errno == ENOENT : file.st_uid == geteuid());
}

/* -EBUSY if another process has the lock; else an exit status. */
static int open_fleet(Session *session, bool writes) {
    const char *directory = session->daemon->daemon.state_directory;
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_FREE char *error = NULL;
    close_fleet(session);

    /* A file that is only being tried need not be open to the service user. */
    int status = session->beside_daemon ? load_config(session->invocation, &config) : 0;
    if (status == 0)
        status = become_owner(directory);
    if (status == 0 && !config)
        status = load_config(session->invocation, &config);
    if (status != 0)
        return status;

    /* What is done without the daemon belongs in the journal too. */
    if (writes && config->daemon.log_format == LOG_FORMAT_AUTO)
        log_setup(config->daemon.log_level, LOG_FORMAT_JOURNAL);
    int r = store_open(directory, writes ? STORE_WRITE : STORE_READ, &session->store, &error);
    if (r >= 0)
        r = fleet_new(MOVE(config), session->store, (FleetOptions){ .mode = &mode_manual }, &session->fleet, &error);
    session->writes = writes;
    return r >= 0 ? 0 : r == -EBUSY ? r : print_error(EXIT_FAILURE, "%s", error);
}

static void keep_reply(void *userdata, json_object *reply) {
    *(json_object **)userdata = json_object_get(reply);
}

static bool has_reply(void *userdata) {
    return *(json_object **)userdata;
}

static int answer_here(Session *session, const Handler *handler, json_object *request, json_object **ret_reply) {
    if (handler->needs_daemon)
        return print_error(EXIT_NOT_RUNNING,
                           "reapd is not running: nothing listens at %s. To start it: systemctl "
                           "start reapd",
                           session->daemon->daemon.control_socket);
    if (!owns(session->daemon->daemon.state_directory))
        return print_error(handler->access == ACCESS_ANYONE ? EXIT_NOT_RUNNING : EXIT_FAILURE,
                           "permission denied: reapd is not running%s, and only root and the service user may do this "
                           "without it; try sudo",
                           session->beside_daemon ? " with this configuration" : "");

    bool writes = handler->access == ACCESS_WRITE && !json_get_bool(request, "dry_run");
    int status = session->fleet && session->writes >= writes ? 0 : open_fleet(session, writes);
    if (status != 0)
        return status;

    Call *call =
        call_start(session->fleet, handler, request, (Caller){ session->user, true }, keep_reply, (void *)ret_reply);
    loop_run_until(has_reply, (void *)ret_reply, NEVER);
    call_free(call);
    return 0;
}

/* -ECONNREFUSED if this process is to answer. */
static int ask_daemon(Session *session, const Handler *handler, json_object *request, json_object **ret_reply,
                      char **error) {
    const char *socket = session->daemon->daemon.control_socket;
    bool named = flag_given(session->invocation, "config") || !isempty(getenv("REAPD_CONFIG"));
    CLEANUP_FREE char *path = named ? config_canonical_path(session->daemon->path) : NULL;
    json_set_string(request, "config", path);
    int r = remote_call(socket, request, handler->timeout, ret_reply, error);
    json_object_object_del(request, "config");

    const char *other = r < 0 ? NULL : json_get_string(*ret_reply, "config");
    if (!other || handler->other_config == OTHER_CONFIG_REFUSED)
        return r;
    session->beside_daemon = handler->other_config == OTHER_CONFIG_USED;
    print_note("The running reapd uses %s. This answer goes by %s%s.", other,
               session->beside_daemon ? "" : "that, and not by ", path);
    json_object_put(MOVE(*ret_reply));
    return session->beside_daemon ? -ECONNREFUSED : remote_call(socket, request, handler->timeout, ret_reply, error);
}

static int get_reply(Session *session, json_object *request, json_object **ret_reply) {
    const DaemonConfig *daemon = &session->daemon->daemon;
    const Handler *handler = handler_find(json_get_string(request, "command"));

    for (Usec waited = 0; waited < LOCK_PATIENCE; waited += LOCK_POLL) {
        CLEANUP_FREE char *error = NULL;
        int r = ask_daemon(session, handler, request, ret_reply, &error);
        if (r != -ECONNREFUSED)
            return r < 0 ? print_error(EXIT_FAILURE, "%s", error) : 0;
        r = answer_here(session, handler, request, ret_reply);
        if (r != -EBUSY)
            return r;
        if (waited == SECOND)
            print_note("Waiting for another reapd or reapctl to finish with %s...", daemon->state_directory);
        usleep(LOCK_POLL);
    }
    return print_error(EXIT_FAILURE,
                       "another reapd or reapctl is using the state directory %s, and nothing listens at %s",
                       daemon->state_directory, daemon->control_socket);
}

int session_request(Session *session, json_object *request, json_object **ret_answer) {
    CLEANUP_JSON json_object *reply = NULL;
    int status = session->daemon ? 0 : load_daemon_config(session->invocation, &session->daemon);
    if (status == 0)
        status = get_reply(session, request, &reply);
    if (status != 0)
        return status;

    if (json_get_object(reply, "answer")) {
        *ret_answer = json_object_get(json_get_object(reply, "answer"));
        return 0;
    }
    print_error(0, "%s", or_else(json_get_string(reply, "error"), "reapd gave no answer"));
    json_object *hint = NULL;
    JSON_FOREACH(hint, json_get_array(reply, "hints"))
        print_note("%s", json_object_get_string(hint));
    return (int)MAX(json_get_integer(reply, "status", 0), EXIT_FAILURE);
}

int request_once(const Invocation *invocation, json_object *request, json_object **ret_answer) {
    CLEANUP(session_freep) Session *session = session_new(invocation);
    return session_request(session, request, ret_answer);
}

int open_history(const Invocation *invocation, Store **ret) {
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_FREE char *error = NULL;
    int status = load_daemon_config(invocation, &config);
    if (status == 0)
        status = become_owner(config->daemon.state_directory);
    if (status == 0 && store_open(config->daemon.state_directory, STORE_READ, ret, &error) < 0)
        status = print_error(EXIT_FAILURE, "%s", error);
    return status;
}
