#include "reapd/run.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/text.h"
#include "control/server.h"
#include "monitor/health.h"
#include "standby/standby.h"

#define SUMMARY_PERIOD (2 * SECOND)
/* A write that is still in flight after this stays unknown, and the next start settles it. */
#define STOP_TIMEOUT (5 * SECOND)
#define LOCK_PATIENCE (10 * SECOND)
#define LOCK_POLL (100 * MSEC)

typedef struct Process {
    Fleet *fleet;
    bool stop_asked;
    Timer summary_timer;
    char *summary;
} Process;

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Process *process = userdata;
    if (info->ssi_signo != SIGHUP)
        process->stop_asked = true;
    else if (process->fleet->mode == &mode_daemon)
        (void)fleet_reload(process->fleet, "reapd", NULL);
    return 0;
}

/* Before any thread or slow step, so that no signal meets its default action. */
static void catch_signals(Process *process) {
    loop_on_signal(SIGTERM, on_signal, process);
    loop_on_signal(SIGINT, on_signal, process);
    loop_on_signal(SIGHUP, on_signal, process);
    (void)signal(SIGPIPE, SIG_IGN);
    /* A file size limit is a full disk, not a reason to die. */
    (void)signal(SIGXFSZ, SIG_IGN);
}

/* Where a server lacks HTTP/2, every watch of every cluster is a connection. */
static void allow_many_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= 16384)
        return;
    limit.rlim_cur = MIN(limit.rlim_max, 16384);
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static void update_summary(void *userdata) {
    Process *process = userdata;
    CLEANUP_FREE char *summary = fleet_summary(process->fleet);
    if (!streq(summary, process->summary))
        sd_notifyf(0, "STATUS=%s", summary);
    text_set(&process->summary, summary);
    timer_start(&process->summary_timer, SUMMARY_PERIOD);
}

static bool is_idle(void *userdata) {
    return fleet_idle(((Process *)userdata)->fleet);
}

static bool should_stop(void *userdata) {
    const Process *process = userdata;
    return process->stop_asked || (process->fleet->mode == &mode_once && fleet_idle(process->fleet));
}

static void stop(Process *process) {
    timer_done(&process->summary_timer);
    fleet_stop(process->fleet);
    loop_run_until(is_idle, process, STOP_TIMEOUT);
}

static int serve(Process *process, char **error) {
    Fleet *fleet = process->fleet;
    CLEANUP(control_server_freep) ControlServer *server = NULL;
    int r = control_server_new(fleet, fleet->config->daemon.control_socket, &server, error);
    if (r < 0)
        return r;

    log_info("reapd %s is looking after %zu cluster%s", PACKAGE_VERSION, fleet->n_clusters,
             plural((int64_t)fleet->n_clusters));
    (void)sd_event_set_watchdog(loop_get(), true);
    if (getenv("NOTIFY_SOCKET"))
        update_summary(process);
    sd_notify(0, "READY=1");

    loop_run_until(should_stop, process, NEVER);
    sd_notify(0, "STOPPING=1");
    stop(process);
    return EXIT_SUCCESS;
}

static bool report_health(const Cluster *cluster) {
    CLEANUP(health_done) Health health = cluster_health(cluster);
    STRV_FOREACH(warning, health.warnings)
        log_about(LOG_WARNING, cluster->name, "%s", *warning);
    if (!health.fresh)
        log_about(LOG_ERR, cluster->name, "%s", or_else(health.error, "it was not read to the end"));
    const char *unread = lookups_error(member_of(cluster)->judge.lookups);
    if (unread)
        log_about(LOG_ERR, cluster->name, "%s", unread);
    return health.fresh && !unread && !standby_error(cluster) &&
           actions_failed(&member_of(cluster)->remedies.actions) == 0;
}

static int run_once(Process *process) {
    const Fleet *fleet = process->fleet;
    if (!fleet->n_clusters) {
        CLEANUP_FREE char *summary = fleet_summary(fleet);
        log_warning("%s", summary);
    }
    loop_run_until(should_stop, process, NEVER);
    stop(process);

    bool good = !process->stop_asked && !store_trouble(fleet->store);
    ARRAY_FOREACH(cluster, fleet->clusters, fleet->n_clusters)
        good &= report_health(*cluster);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* While no daemon runs, reapctl takes the lock to carry out an order. That must not fail a start of the service. */
static int open_store(const char *directory, Usec patience, Store **ret, char **error) {
    for (Usec waited = 0;; waited += LOCK_POLL) {
        int r = store_open(directory, STORE_WRITE, ret, error);
        if (r != -EBUSY || waited >= patience)
            return r;
        if (waited == 0)
            log_info("%s. Waiting for up to %s", *error, format_duration(patience).text);
        free(MOVE(*error));
        usleep(LOCK_POLL);
    }
}

int run(Config *config, FleetOptions options) {
    CLEANUP_FREE char *error = NULL;
    Store *store = NULL;
    Process process = { .summary_timer = { .fire = update_summary, .userdata = &process } };

    allow_many_descriptors();
    catch_signals(&process);
    int r = open_store(config->daemon.state_directory, options.mode == &mode_once ? 0 : LOCK_PATIENCE, &store, &error);
    if (r >= 0)
        r = fleet_new(MOVE(config), store, options, &process.fleet, &error);
    if (r >= 0)
        r = options.mode == &mode_once ? run_once(&process) : serve(&process, &error);
    if (r < 0)
        log_error("%s", error);

    fleet_free(process.fleet);
    store_closep(&store);
    config_freep(&config);
    free(process.summary);
    loop_free();
    return r < 0 ? EXIT_FAILURE : r;
}
