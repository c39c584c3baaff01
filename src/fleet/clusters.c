#include "fleet/clusters.h"

#include "base/text.h"
#include "cluster/names.h"
#include "report/audience.h"

void member_configure(Cluster *cluster, const ClusterConfig *config) {
    cluster->settings = member_of(cluster)->fleet->config;
    cluster->config = config;
    member_of(cluster)->remedies.actions.max_turns = (size_t)config->max_concurrent_actions;
    member_update_policies(cluster);

    const Object *namespace;
    if (notify_needs_labels(cluster->settings))
        SET_FOREACH(namespace, view_all(cluster->view, KIND_NAMESPACE))
            notify_remember_namespace(cluster->store, cluster->name, namespace->name, namespace->labels);

    reporter_set_events(cluster->reporter, cluster->name,
                        config->events && !cluster->read_only ? cluster->client : NULL);
    const ClusterPart *const *parts = member_of(cluster)->fleet->mode->parts;
    for (size_t index = 0; parts[index]; index++)
        parts[index]->configure(cluster, &member_of(cluster)->parts[index]);
    member_update_policies(cluster);
}

void fleet_follow(Cluster *cluster) {
    if (!cluster->feed || member_of(cluster)->following)
        return;
    member_of(cluster)->following = true;
    feed_follow(cluster->feed, cluster_kinds(cluster));
}

static void on_view_changed(void *userdata, const Object *before, const Object *after) {
    const Cluster *cluster = userdata;
    const Object *object = after ? after : before;
    if (object && object->kind == KIND_NAMESPACE && notify_needs_labels(cluster->settings)) {
        if (!after)
            notify_forget_namespace(cluster->store, cluster->name, object->name);
        else if (!before || before->labels != after->labels)
            notify_remember_namespace(cluster->store, cluster->name, object->name, object->labels);
    }
    agenda_note(member_of(cluster)->agenda, before, after);
}

static void on_feed_changed(void *userdata) {
    Cluster *cluster = userdata;
    if (member_of(cluster)->stopped)
        return;
    /* The tracker is told at once, since the view may be current again before the next review. */
    if (cluster_stale(cluster, BIT(KIND_NODE) | BIT(KIND_POD), NULL))
        tracker_note_gap(cluster->tracker);
    agenda_review(member_of(cluster)->agenda);
    member_review_parts(cluster);

    /* Only its namespaces tell the others whether it is a second name for one of them. */
    Member *member = member_of(cluster);
    ReflectorState state = feed_state(cluster->feed, KIND_NAMESPACE, NULL);
    actions_wake(&member->remedies.actions);
    if (state.fresh == member->knows_namespaces && state.settled == member->has_tried_namespaces)
        return;
    member->knows_namespaces = state.fresh;
    member->has_tried_namespaces = state.settled;
    ARRAY_FOREACH(other, member->fleet->clusters, member->fleet->n_clusters) {
        actions_wake(&member_of(*other)->remedies.actions);
        if (!names_overlap(*other, (*other)->view, cluster))
            continue;
        CLEANUP_FREE char *mismatch = cluster_mismatch(*other, (*other)->view);
        if (!streq(mismatch, (*other)->wrong_cluster))
            agenda_review(member_of(*other)->agenda);
    }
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
        .once = !member_of(cluster)->fleet->mode->watches,
        .changed = on_feed_changed,
        .userdata = cluster,
    };
    cluster->client = client_for_cluster(config, cluster->read_only);
    cluster->feed = feed_new(cluster->client, cluster->view, &feed);
}

static int load_memory(Cluster *cluster, const Fleet *fleet) {
    int r = quotas_new(cluster->store, cluster->name, &cluster->quotas);
    if (r >= 0)
        r = tracker_new(cluster->store, cluster->name, cluster->view, cluster->quotas, &cluster->tracker);
    if (r >= 0)
        r = episodes_new(cluster->store, cluster->name, &cluster->episodes);
    if (r >= 0)
        r = identity_new(cluster->store, cluster->name, fleet->configured_at, &cluster->identity);
    return r < 0 ? r : remedies_start(&member_of(cluster)->remedies, fleet->mode->automatic);
}

static const Cluster *sibling(const Cluster *cluster, size_t index) {
    return index < member_of(cluster)->fleet->n_clusters ? member_of(cluster)->fleet->clusters[index] : NULL;
}

int member_new(Fleet *fleet, const ClusterConfig *config, Cluster **ret) {
    Member *member = NEW(Member);
    Cluster *cluster = &member->cluster;
    const RunMode *mode = fleet->mode;
    member->fleet = fleet;
    member->judge.cluster = member->remedies.cluster = cluster;
    member->remedies.judge = &member->judge;
    *cluster = (Cluster){
        .name = xstrdup(config->name),
        .remembers = mode->handler != NULL,
        .read_only = fleet->read_only,
        .made_at = clock_boot(),
        .config = config,
        .store = fleet->store,
        .reporter = fleet->reporter,
        .pauses = fleet->pauses,
        .sibling = sibling,
        .view = view_new(on_view_changed, cluster),
    };
    member->agenda = agenda_new(&member->remedies, &member->judge, mode->handler, mode->watches);

    int r = load_memory(cluster, fleet);
    if (r < 0) {
        member_free(cluster);
        return r;
    }
    if (mode->connects)
        connect_cluster(cluster);
    member_configure(cluster, config);
    if (mode->automatic)
        fleet_follow(cluster);
    *ret = cluster;
    return 0;
}

void member_free(Cluster *cluster) {
    agenda_stop(member_of(cluster)->agenda);
    remedies_done(&member_of(cluster)->remedies);
    CALL_PARTS(cluster, free);
    reporter_set_events(cluster->reporter, cluster->name, NULL);
    feed_free(cluster->feed);
    agenda_free(member_of(cluster)->agenda);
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
    free(member_of(cluster));
}

bool member_fits(const Cluster *cluster, const ClusterConfig *config) {
    const ClusterConfig *old = cluster->config;
    return streq(old->kubeconfig, config->kubeconfig) && streq(old->context, config->context) &&
           strv_equal(old->servers, config->servers) && strv_equal(old->namespaces, config->namespaces);
}

void member_stop(Cluster *cluster) {
    member_of(cluster)->stopped = true;
    agenda_stop(member_of(cluster)->agenda);
    actions_stop(&member_of(cluster)->remedies.actions);

    CALL_PARTS(cluster, stop);
}

bool member_idle(const Cluster *cluster) {
    const Member *member = member_of(cluster);
    if (member->following && !member->stopped && !(cluster_settled(cluster) && agenda_idle(member_of(cluster)->agenda)))
        return false;

    const ClusterPart *const *parts = member->fleet->mode->parts;
    for (size_t index = 0; parts[index]; index++)
        if (member->parts[index] && parts[index]->idle && !parts[index]->idle(member->parts[index]))
            return false;
    return actions_idle(&member_of(cluster)->remedies.actions);
}
