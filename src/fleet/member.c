#include "fleet/member.h"

#include "act/names.h"
#include "base/text.h"

typedef struct Member {
    Cluster cluster;
    void **parts;
    bool following, stopped;
} Member;

static Member *member_of(const Cluster *cluster) {
    return CONTAINER_OF(cluster, Member, cluster);
}

/* Runs the body for each part that is present and has METHOD. */
#define PART_FOREACH(part, state, cluster, method)                                                                     \
    for (size_t index = 0; index < n_cluster_parts; index++)                                                           \
        if ((part) = cluster_parts[index], (state) = member_of(cluster)->parts[index], (state) && (part)->method)

void *cluster_part(const Cluster *cluster, const ClusterPart *part) {
    for (size_t index = 0; index < n_cluster_parts; index++)
        if (cluster_parts[index] == part)
            return member_of(cluster)->parts[index];
    return NULL;
}

static void add_new(char ***list, char *const *more) {
    STRV_FOREACH(item, more)
        if (!strv_contains(*list, *item))
            strv_add(list, *item);
}

static void add_signs(FailureSigns *signs, const CrashLoopSettings *settings) {
    add_new(&signs->wait_reasons, settings->watch_reasons);
    add_new(&signs->exit_reasons, settings->watch_termination_reasons);
    signs->restart_threshold = MIN(signs->restart_threshold, settings->restart_threshold);
    signs->restart_window = MAX(signs->restart_window, settings->restart_window);
}

/* The defaults count too, so that a workload's history does not depend on how narrow the policies are. */
static FailureSigns failure_signs(const Cluster *cluster) {
    FailureSigns signs = { .restart_threshold = INT64_MAX };
    Policy defaults;
    policy_init(&defaults, POLICY_CRASH_LOOP, "");
    add_signs(&signs, &defaults.crash_loop);
    policy_done(&defaults);

    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies)
        if ((*policy)->type == POLICY_CRASH_LOOP)
            add_signs(&signs, &(*policy)->crash_loop);
    return signs;
}

void member_update_policies(Cluster *cluster) {
    free(MOVE(cluster->policies));
    cluster->n_policies = 0;
    ARRAY_FOREACH(policy, cluster->settings->policies, cluster->settings->n_policies)
        if (policy_applies(policy, cluster->config))
            *APPEND(cluster->policies, cluster->n_policies) = policy;

    const ClusterPart *part;
    void *state;
    PART_FOREACH(part, state, cluster, add_policies)
        part->add_policies(state);

    tracker_set_signs(cluster->tracker, failure_signs(cluster));
    if (member_of(cluster)->following)
        feed_follow(cluster->feed, cluster_kinds(cluster));
    agenda_review(cluster->agenda);
}

void member_configure(Cluster *cluster, const ClusterConfig *config) {
    cluster->settings = cluster->fleet->config;
    cluster->config = config;
    member_update_policies(cluster);
    if (cluster->mode == MODE_REPLAY)
        return;

    reporter_set_events(cluster->reporter, cluster->name,
                        config->events && !cluster->read_only ? cluster->client : NULL);
    for (size_t index = 0; index < n_cluster_parts; index++)
        cluster_parts[index]->configure(cluster, &member_of(cluster)->parts[index]);
    member_update_policies(cluster);
}

void fleet_follow(Cluster *cluster) {
    if (!cluster->feed || member_of(cluster)->following)
        return;
    member_of(cluster)->following = true;
    feed_follow(cluster->feed, cluster_kinds(cluster));
}

void member_review_parts(Cluster *cluster) {
    const ClusterPart *part;
    void *state;
    PART_FOREACH(part, state, cluster, review)
        part->review(state);
}

void member_add_warnings(const Cluster *cluster, char ***warnings) {
    const ClusterPart *part;
    void *state;
    PART_FOREACH(part, state, cluster, warn)
        part->warn(state, warnings);
}

static void on_view_changed(void *userdata, const Object *before, const Object *after) {
    agenda_note(((Cluster *)userdata)->agenda, before, after);
}

static void on_feed_changed(void *userdata) {
    Cluster *cluster = userdata;
    if (member_of(cluster)->stopped)
        return;
    /* A gap may be over before the next review. */
    if (cluster_stale(cluster, BIT(KIND_NODE) | BIT(KIND_POD), NULL))
        tracker_note_gap(cluster->tracker);
    agenda_review(cluster->agenda);
    member_review_parts(cluster);
    ARRAY_FOREACH(other, cluster->fleet->clusters, cluster->fleet->n_clusters)
        if (names_overlap(*other, (*other)->view, cluster))
            agenda_review((*other)->agenda);
}

KubeClient *client_for_cluster(const ClusterConfig *config, bool read_only) {
    return kube_client_new(&(KubeOptions){
        .name = config->name,
        .kubeconfig = config->kubeconfig,
        .context = config->context,
        .servers = config->servers,
        .read_only = read_only,
    });
}

static void connect_cluster(Cluster *cluster) {
    const ClusterConfig *config = cluster->config;
    const FeedOptions feed = {
        .namespaces = config->namespaces,
        .once = cluster->mode != MODE_DAEMON,
        .changed = on_feed_changed,
        .userdata = cluster,
    };
    cluster->client = client_for_cluster(config, cluster->read_only);
    cluster->feed = feed_new(cluster->client, cluster->view, &feed);
}

static int load_memory(Cluster *cluster) {
    int r = quotas_new(cluster->store, cluster->name, &cluster->quotas);
    if (r >= 0)
        r = tracker_new(cluster->store, cluster->name, cluster->view, cluster->quotas, &cluster->tracker);
    if (r >= 0)
        r = episodes_new(cluster->store, cluster->name, &cluster->episodes);
    if (r >= 0)
        r = identity_new(cluster->store, cluster->name, cluster->fleet->configured_at, &cluster->identity);
    if (r >= 0)
        r = actions_new(cluster, &cluster->actions);
    return r;
}

static const Cluster *sibling(const Cluster *cluster, size_t index) {
    return index < cluster->fleet->n_clusters ? cluster->fleet->clusters[index] : NULL;
}

int member_new(Fleet *fleet, const ClusterConfig *config, Cluster **ret) {
    Member *member = NEW(Member);
    Cluster *cluster = &member->cluster;
    member->parts = xcalloc(n_cluster_parts, sizeof(void *));
    *cluster = (Cluster){
        .name = xstrdup(config->name),
        .fleet = fleet,
        .mode = fleet->mode,
        .read_only = fleet->read_only,
        .made_at = clock_boot(),
        .config = config,
        .store = fleet->store,
        .reporter = fleet->reporter,
        .pauses = fleet->pauses,
        .sibling = sibling,
        .view = view_new(on_view_changed, cluster),
    };
    cluster->agenda = agenda_new(cluster);

    int r = load_memory(cluster);
    if (r < 0) {
        member_free(cluster);
        return r;
    }
    if (fleet->mode != MODE_REPLAY)
        connect_cluster(cluster);
    member_configure(cluster, config);
    if (fleet->mode != MODE_MANUAL)
        fleet_follow(cluster);
    *ret = cluster;
    return 0;
}

void member_free(Cluster *cluster) {
    agenda_stop(cluster->agenda);
    actions_free(cluster->actions);
    cluster->actions = NULL;

    const ClusterPart *part;
    void *state;
    PART_FOREACH(part, state, cluster, free) {
        member_of(cluster)->parts[index] = NULL;
        part->free(state);
    }
    reporter_set_events(cluster->reporter, cluster->name, NULL);
    feed_free(cluster->feed);
    agenda_free(cluster->agenda);
    if (cluster->client)
        kube_client_free(cluster->client);

    tracker_free(cluster->tracker);
    episodes_free(cluster->episodes);
    quotas_free(cluster->quotas);
    identity_free(cluster->identity);
    view_free(cluster->view);

    free(cluster->policies);
    free(cluster->wrong_cluster);
    free(cluster->name);
    free(member_of(cluster)->parts);
    free(member_of(cluster));
}

bool member_fits(const Cluster *cluster, const ClusterConfig *config) {
    const ClusterConfig *old = cluster->config;
    return streq(old->kubeconfig, config->kubeconfig) && streq(old->context, config->context) &&
           strv_equal(old->servers, config->servers) && strv_equal(old->namespaces, config->namespaces);
}

void member_stop(Cluster *cluster) {
    member_of(cluster)->stopped = true;
    agenda_stop(cluster->agenda);
    actions_stop(cluster->actions);

    const ClusterPart *part;
    void *state;
    PART_FOREACH(part, state, cluster, stop)
        part->stop(state);
}

bool member_idle(const Cluster *cluster) {
    const Member *member = member_of(cluster);
    if (member->following && !member->stopped && !(cluster_settled(cluster) && agenda_idle(cluster->agenda)))
        return false;

    const ClusterPart *part;
    void *state;
    PART_FOREACH(part, state, cluster, idle)
        if (!part->idle(state))
            return false;
    return actions_idle(cluster->actions);
}
