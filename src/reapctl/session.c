#include "reapctl/session.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/user.h"
#include "config/form.h"
#include "control/handlers.h"
#include "control/server.h"

/* `reapd --once` and another reapctl hold the lock and have no socket; so has a daemon that is just starting. */
#define LOCK_PATIENCE (30 * SECOND)
#define LOCK_POLL (100 * MSEC)
#define DRAIN_TIMEOUT (5 * SECOND)

static struct {
    Config *daemon; /* [Daemon] only */
    const char *user;
    Store *store;
    Fleet *fleet;
    bool writes;
    bool beside_daemon; /* one runs, with another configuration */
} session;

const char *chosen_config_path(const Invocation *invocation) {
    return config_path(flag_value(invocation, "config"));
}

/* As packaged, the configuration is the first thing that is closed to a user outside the group. */
_Noreturn static void config_refused(const Invocation *invocation, const char *error) {
    if (access(chosen_config_path(invocation), R_OK) < 0 && errno == EACCES)
        die(EXIT_FAILURE, "%s. Run this as root, or as a member of the group reapd", error);
    die(EXIT_BAD_CONFIG, "%s", error);
}

Config *load_config(const Invocation *invocation) {
    CLEANUP_FREE char *error = NULL;
    Config *config = NULL;
    if (config_load(chosen_config_path(invocation), &config, &error) < 0)
        config_refused(invocation, error);
    return config;
}

const DaemonConfig *load_daemon_config(const Invocation *invocation) {
    CLEANUP_FREE char *error = NULL;
    if (!session.daemon && config_load_daemon(chosen_config_path(invocation), &session.daemon, &error) < 0)
        config_refused(invocation, error);
    return &session.daemon->daemon;
}

const Config *load_config_with(const Invocation *invocation, const char *name) {
    CLEANUP_FREE char *error = NULL;
    Config *config = NULL;
    if (form_cluster_name(name, &error) < 0)
        usage_error(invocation, "%s", error);
    check_cluster_word(invocation, name);
    if (config_load_with_cluster(chosen_config_path(invocation), name, &config, &error) < 0)
        config_refused(invocation, error);
    return until_exit(config);
}

static bool is_drained(void *fleet) {
    return reporter_idle(((Fleet *)fleet)->reporter);
}

static void close_fleet(void) {
    if (session.fleet) {
        loop_run_until(is_drained, session.fleet, DRAIN_TIMEOUT);
        fleet_stop(session.fleet);
        fleet_free(MOVE(session.fleet));
    }
    store_close(MOVE(session.store));
}

json_object *request_new(const Invocation *invocation, const char *command) {
    return until_exit(JSON_STRINGS("command", command, "cluster", invocation->cluster, "namespace",
                                   invocation->namespace, "sudo_user", getenv("SUDO_USER")));
}

/* The home too, since that is where a kubeconfig's exec plugin keeps its cache. */
void become_owner(const char *directory) {
    struct stat file;
    if (geteuid() != 0 || stat(directory, &file) < 0 || file.st_uid == 0)
        return;
    const struct passwd *owner = getpwuid(file.st_uid);
    gid_t group = owner ? owner->pw_gid : file.st_gid;
    if (setenv("HOME", owner ? owner->pw_dir : directory, 1) < 0 ||
        (owner ? initgroups(owner->pw_name, group) : setgroups(0, NULL)) < 0 || setgid(group) < 0 ||
        setuid(file.st_uid) < 0)
        die(EXIT_FAILURE, "cannot become the owner of %s: %s", directory, strerror(errno));
}

/* -EBUSY if another process has the lock; else an exit status. */
static int open_fleet(const Invocation *invocation, bool writes) {
    const char *directory = session.daemon->daemon.state_directory;
    CLEANUP_FREE char *error = NULL;
    close_fleet();
    if (!session.user) {
        session.user = user_name(geteuid());
        end_if_out_of_memory(atexit(close_fleet) != 0);
    }

    /* A file that is only being tried need not be open to the service user. */
    CLEANUP(config_freep) Config *config = session.beside_daemon ? load_config(invocation) : NULL;
    become_owner(directory);
    if (!config)
        config = load_config(invocation);

    /* What is done without the daemon belongs in the journal too. */
    if (writes && config->daemon.log_format == LOG_FORMAT_AUTO)
        log_setup(config->daemon.log_level, LOG_FORMAT_JOURNAL);
    int r = store_open(directory, writes ? STORE_WRITE : STORE_READ, &session.store, &error);
    if (r >= 0)
        r = fleet_new(MOVE(config), session.store, (FleetOptions){ .mode = &mode_manual }, &session.fleet, &error);
    session.writes = writes;
    return r >= 0 ? 0 : r == -EBUSY ? r : print_error(EXIT_FAILURE, "%s", error);
}

static void keep_reply(void *userdata, json_object *reply) {
    *(json_object **)userdata = json_object_get(reply);
}

static bool has_reply(void *userdata) {
    return *(json_object **)userdata;
}

static int answer_here(const Invocation *invocation, const Handler *handler, json_object *request,
                       json_object **ret_reply) {
    if (handler->needs_daemon)
        die(EXIT_NOT_RUNNING, "reapd is not running: nothing listens at %s. To start it: systemctl start reapd",
            session.daemon->daemon.control_socket);
    struct stat file;
    bool owns = stat(session.daemon->daemon.state_directory, &file) < 0 ? errno == ENOENT : file.st_uid == geteuid();
    if (!owns && geteuid() != 0)
        return print_error(handler->access == ACCESS_ANYONE ? EXIT_NOT_RUNNING : EXIT_FAILURE,
                           "permission denied: reapd is not running%s, and only root and the service user may do this "
                           "without it; try sudo",
                           session.beside_daemon ? " with this configuration" : "");

    bool writes = handler->access == ACCESS_WRITE && !json_get_bool(request, "dry_run");
    int status = session.fleet && session.writes >= writes ? 0 : open_fleet(invocation, writes);
    if (status != 0)
        return status;

    Call *call =
        call_start(session.fleet, handler, request, (Caller){ session.user, true }, keep_reply, (void *)ret_reply);
    loop_run_until(has_reply, (void *)ret_reply, NEVER);
    call_free(call);
    return 0;
}

/* -ECONNREFUSED if this process is to answer. */
static int ask_daemon(const Invocation *invocation, const Handler *handler, json_object *request,
                      json_object **ret_reply, char **error) {
    const char *socket = session.daemon->daemon.control_socket;
    bool named = flag_given(invocation, "config") || !isempty(getenv("REAPD_CONFIG"));
    CLEANUP_FREE char *path = named ? config_canonical_path(session.daemon->path) : NULL;
    json_set_string(request, "config", path);
    int r = remote_call(socket, request, handler->timeout, ret_reply, error);
    json_object_object_del(request, "config");

    const char *other = r < 0 ? NULL : json_get_string(*ret_reply, "config");
    if (!other || handler->other_config == OTHER_CONFIG_REFUSED)
        return r;
    session.beside_daemon = handler->other_config == OTHER_CONFIG_USED;
    print_note("The running reapd uses %s. This answer goes by %s%s.", other,
               session.beside_daemon ? "" : "that, and not by ", path);
    json_object_put(MOVE(*ret_reply));
    return session.beside_daemon ? -ECONNREFUSED : remote_call(socket, request, handler->timeout, ret_reply, error);
}

static int get_reply(const Invocation *invocation, json_object *request, json_object **ret_reply) {
    const DaemonConfig *daemon = load_daemon_config(invocation);
    const Handler *handler = handler_find(json_get_string(request, "command"));

    for (Usec waited = 0; waited < LOCK_PATIENCE; waited += LOCK_POLL) {
        CLEANUP_FREE char *error = NULL;
        int r = ask_daemon(invocation, handler, request, ret_reply, &error);
        if (r != -ECONNREFUSED)
            return r < 0 ? print_error(EXIT_FAILURE, "%s", error) : 0;
        r = answer_here(invocation, handler, request, ret_reply);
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

int try_request(const Invocation *invocation, json_object *request, json_object **ret_answer) {
    CLEANUP_JSON json_object *reply = NULL;
    int status = get_reply(invocation, request, &reply);
    if (status != 0)
        return status;

    *ret_answer = until_exit(json_object_get(json_get_object(reply, "answer")));
    if (*ret_answer)
        return 0;
    print_error(0, "%s", or_else(json_get_string(reply, "error"), "reapd gave no answer"));
    print_notes("", json_get_array(reply, "hints"));
    return (int)MAX(json_get_integer(reply, "status", 0), EXIT_FAILURE);
}

json_object *send_request(const Invocation *invocation, json_object *request) {
    json_object *answer = NULL;
    int status = try_request(invocation, request, &answer);
    if (status != 0)
        quit(status);
    return answer;
}

Store *open_history(const Invocation *invocation) {
    const char *directory = load_daemon_config(invocation)->state_directory;
    CLEANUP_FREE char *error = NULL;
    Store *store = NULL;
    become_owner(directory);
    if (store_open(directory, STORE_READ, &store, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    return store;
}
