#include "call/call.h"

#include "base/text.h"
#include "config/spelling.h"

/* Lookups for other objects may keep coming. */
#define LONGEST_LOOKUP_WAIT (200 * MSEC)
#define USER_NAME_LIMIT 64
#define CLUSTERS_NAMED 12

typedef struct Deferred {
    void (*release)(void *pointer);
    void *pointer;
} Deferred;

typedef struct Link {
    const char *cluster;
    KubeClient *client;
} Link;

typedef struct RunningCall {
    Call call;
    CallReplied replied; /* NULL once it has been freed by its owner */
    void *userdata;
    Timer timer; /* the deadline, until there is a reply to deliver */
    unsigned holds;
    Deferred *deferred;
    Link *links;
    size_t n_deferred, n_links;
} RunningCall;

static RunningCall *running_of(Call *call) {
    return CONTAINER_OF(call, RunningCall, call);
}

/* Anyone can set SUDO_USER, so it counts only from those who could forge a record anyway. */
static const char *actor_of(json_object *request, Caller caller) {
    const char *claimed = json_get_string(request, "sudo_user");
    bool plausible =
        !isempty(claimed) && strlen(claimed) <= USER_NAME_LIMIT && consists_of(claimed, ALPHANUMERIC "._-@$\\");
    return caller.privileged && plausible ? claimed : caller.user;
}

json_object *error_reply(int status, const char *message) {
    json_object *reply = json_new_object();
    json_set_string(reply, "error", message);
    json_set_integer(reply, "status", status);
    json_set(reply, "hints", json_new_array());
    return reply;
}

static void on_timer(void *userdata) {
    RunningCall *running = userdata;
    if (!running->call.reply)
        running->call.reply =
            error_reply(EXIT_FAILURE, "this is taking too long, and may yet finish; to see whether it "
                                      "did: reapctl history");
    running->replied(running->userdata, running->call.reply);
}

Call *call_start(Fleet *fleet, const Handler *handler, json_object *request, Caller caller, CallReplied replied,
                 void *userdata) {
    RunningCall *running = NEW(RunningCall);
    *running = (RunningCall){
        .call = { .fleet = fleet,
                  .request = json_object_get(request),
                  .actor = xstrdup(actor_of(request, caller)),
                  .began = clock_boot() },
        .replied = replied,
        .userdata = userdata,
        .timer = { .fire = on_timer, .userdata = running },
    };

    Call *call = &running->call;
    const char *named = json_get_string(request, "config");
    CLEANUP_FREE char *own = named ? config_canonical_path(fleet->config->path) : NULL;
    if (!handler) {
        call_fail(call, EXIT_FAILURE, "the running reapd %s does not know this request; restart it after an upgrade",
                  PACKAGE_VERSION);
    } else if (handler->access != ACCESS_ANYONE && !caller.privileged) {
        call_fail(call, EXIT_FAILURE, "permission denied: only root and the service user may do this; try sudo");
    } else if (!streq(named, own)) {
        call_fail(call, EXIT_USAGE, "the running reapd uses %s, not %s, so nothing was done", own, named);
        call_hint(call, "To use its configuration: --config %s", own);
        json_set_string(running->call.reply, "config", own);
    } else {
        timer_start(&running->timer, handler->timeout);
        handler->run(call);
    }
    return call;
}

void call_free(Call *call) {
    if (!call)
        return;
    RunningCall *running = running_of(call);
    timer_done(&running->timer);
    for (size_t i = running->n_deferred; i > 0; i--)
        running->deferred[i - 1].release(running->deferred[i - 1].pointer);
    ARRAY_FOREACH(link, running->links, running->n_links)
        kube_client_free(link->client);
    free(running->deferred);
    free(running->links);
    free(call->actor);
    json_object_put(call->request);
    json_object_put(running->call.reply);

    *running = (RunningCall){ .holds = running->holds };
    if (running->holds == 0)
        free(running);
}

Call *call_hold(Call *call) {
    running_of(call)->holds++;
    return call;
}

bool call_unhold(Call *call) {
    RunningCall *running = running_of(call);
    bool wanted = running->replied;
    if (--running->holds == 0 && !wanted)
        free(running);
    return wanted;
}

static void set_reply(Call *call, json_object *reply) {
    RunningCall *running = running_of(call);
    if (running->call.reply) {
        json_object_put(reply);
        return;
    }
    running->call.reply = reply;
    timer_start(&running->timer, 0);
}

void call_answer(Call *call, json_object *answer) {
    json_object *reply = json_new_object();
    json_set(reply, "answer", answer);
    set_reply(call, reply);
}

void call_fail(Call *call, int status, const char *format, ...) {
    CLEANUP_FREE char *message = FORMATTED(format);
    set_reply(call, error_reply(status, message));
}

void call_hint(Call *call, const char *format, ...) {
    CLEANUP_FREE char *hint = FORMATTED(format);

    json_object *hints = json_get_array(call->reply, "hints");
    if (hints)
        json_append(hints, json_new_string(hint));
}

void *call_defer(Call *call, void (*release)(void *pointer), void *pointer) {
    RunningCall *running = running_of(call);
    *APPEND(running->deferred, running->n_deferred) = (Deferred){ release, pointer };
    return pointer;
}

static void release_json(void *pointer) {
    json_object_put(pointer);
}

json_object *call_keep(Call *call, json_object *value) {
    return call_defer(call, release_json, value);
}

KubeClient *call_client(Call *call, const ClusterConfig *config) {
    RunningCall *running = running_of(call);
    ARRAY_FOREACH(link, running->links, running->n_links)
        if (streq(link->cluster, config->name))
            return link->client;

    KubeClient *client = client_for_cluster(config, false);
    *APPEND(running->links, running->n_links) = (Link){ call_copy(call, config->name), client };
    return client;
}

const char *call_copy(Call *call, const char *text) {
    return call_defer(call, free, xstrdup(text));
}

static void release_timer(void *timer) {
    timer_done(timer);
}

Timer *call_timer(Call *call, void (*fire)(void *userdata), void *userdata) {
    Timer *timer = CALL_NEW(call, Timer);
    *timer = (Timer){ fire, userdata };
    return call_defer(call, release_timer, timer);
}

static void release_fetch(void *fetch) {
    fetch_free(fetch);
}

Fetch *call_fetch(Call *call, const ClusterConfig *config, FetchDone done, void *userdata) {
    return call_defer(call, release_fetch, fetch_new(call_client(call, config), done, userdata));
}

char *no_such_cluster(const Config *config, const char *name) {
    if (config->n_clusters == 0)
        return xstrdup("no cluster is configured; to add one: reapctl enroll NAME --kubeconfig FILE");

    CLEANUP_STRV char **names = NULL;
    ARRAY_FOREACH(cluster, config->clusters, config->n_clusters)
        strv_add(&names, cluster->name);
    name = or_else(name, "");
    bool too_many = config->n_clusters > CLUSTERS_NAMED && !nearest_word(name, names);
    CLEANUP_FREE char *advice = too_many ? xstrdup("to list them: reapctl status") : spelling_advice(name, names);
    return xasprintf("there is no cluster \"%s\"; %s", name, advice);
}

Cluster *call_cluster(Call *call, const char *name) {
    Cluster *cluster = name ? fleet_find(call->fleet, name) : NULL;
    if (!cluster) {
        CLEANUP_FREE char *error = no_such_cluster(call->fleet->config, name);
        call_fail(call, EXIT_FAILURE, "%s", error);
    }
    return cluster;
}

typedef struct Wait {
    Call *call;
    const char *cluster;
    void (*next)(Call *call, Cluster *cluster);
    Usec until; /* 0 if it is for the view */
    Timer *timer;
} Wait;

static void go_on_if_ready(void *userdata) {
    Wait *wait = userdata;
    Cluster *cluster = call_cluster(wait->call, wait->cluster);
    if (!cluster)
        return;
    const Member *member = member_of(cluster);
    /* A busy daemon's agenda may never be idle; its first pass is enough. */
    bool passed = member->fleet->mode->watches && agenda_stats(member->agenda).last_full_pass > 0;
    if (wait->until ? lookups_idle(member->judge.lookups) || clock_boot() >= wait->until
                    : cluster_settled(cluster) && (agenda_idle(member->agenda) || passed))
        wait->next(wait->call, cluster);
    else
        timer_await_event(wait->timer, wait->until ? wait->until - clock_boot() : SECOND);
}

static void await(Call *call, const char *cluster, void (*next)(Call *call, Cluster *cluster), Usec until) {
    Cluster *found = call_cluster(call, cluster);
    if (!found)
        return;
    fleet_follow(found);

    Wait *wait = CALL_NEW(call, Wait);
    *wait = (Wait){ call, call_copy(call, cluster), next, until, call_timer(call, go_on_if_ready, wait) };
    timer_start(wait->timer, 0);
}

void call_await_view(Call *call, const char *cluster, void (*next)(Call *call, Cluster *cluster)) {
    await(call, cluster, next, 0);
}

void call_await_lookups(Call *call, const char *cluster, void (*next)(Call *call, Cluster *cluster)) {
    await(call, cluster, next, clock_boot() + LONGEST_LOOKUP_WAIT);
}
