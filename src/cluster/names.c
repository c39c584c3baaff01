#include "cluster/names.h"

#include "base/text.h"

#define LONGEST_WAIT (2 * SECOND)

bool names_overlap(const Cluster *cluster, const View *view, const Cluster *other) {
    if (other == cluster)
        return false;
    /* The view of a name that now points to another cluster says nothing about that name. */
    CLEANUP_FREE char *mismatch = identity_mismatch(other->identity, other->view);
    char *const *theirs = other->config->namespaces, *const *ours = cluster->config->namespaces;
    STRV_FOREACH(name, identity_namespaces(ours ? ours : theirs)) {
        if (theirs && !strv_contains(theirs, *name))
            continue;
        const Object *namespace = view_find(view, KIND_NAMESPACE, NULL, *name);
        if (namespace && (identity_has(other->identity, namespace) ||
                          (!mismatch && view_get(other->view, KIND_NAMESPACE, namespace->uid))))
            return true;
    }
    return false;
}

/* Renaming a cluster must not end its pauses. */
static char *paused_under_old_name(const Cluster *cluster, const View *view) {
    for (size_t index = 0; index < pauses_count(cluster->pauses); index++) {
        const char *name = pauses_at(cluster->pauses, index)->scope.cluster;
        bool gone = name;
        ARRAY_FOREACH(config, cluster->settings->clusters, cluster->settings->n_clusters)
            gone &= !streq(config->name, name);
        if (!gone || streq(name, cluster->name))
            continue;
        Identity *old = NULL;
        bool same = identity_new(cluster->store, name, clock_wall(), &old) < 0 ||
                    (old->since < cluster->identity->since && identity_is_in(old, view));
        identity_free(old);
        if (same)
            return xasprintf("this cluster has a pause under its earlier name %s. To keep that, and its history: "
                             "reapctl rename %s %s. To end it: reapctl resume%s --all --cluster %s",
                             name, name, cluster->name,
                             pauses_at(cluster->pauses, index)->scope.from > clock_wall() ? " --planned" : "", name);
    }
    return NULL;
}

char *name_refusal(const Cluster *cluster, const View *view) {
    const Cluster *other;
    for (size_t index = 0; (other = cluster->sibling(cluster, index)); index++) {
        if (!names_overlap(cluster, view, other))
            continue;
        /* If two names were configured at the same time, both are refused. */
        if (other->identity->since <= cluster->identity->since ||
            (identity_is_blank(cluster->identity) && !identity_is_blank(other->identity)))
            return xasprintf(
                "%s and %s are two names for one cluster, so %s is refused. Remove one of them, and reload",
                other->name, cluster->name, cluster->name);
    }
    return paused_under_old_name(cluster, view);
}

void name_remember(Cluster *cluster) {
    CLEANUP_FREE char *mismatch = identity_mismatch(cluster->identity, cluster->view);
    if (mismatch)
        return;
    /* A name that has never been read cannot displace one that has, however long it was configured. */
    const Cluster *other;
    for (size_t index = 0; identity_is_blank(cluster->identity) && (other = cluster->sibling(cluster, index)); index++)
        if (!identity_is_blank(other->identity) && names_overlap(cluster, cluster->view, other))
            identity_set_since(cluster->identity, MAX(cluster->identity->since, other->identity->since));
    identity_accept(cluster->identity, cluster->view, cluster->config->namespaces);
}

bool names_are_pending(const Cluster *cluster) {
    const Cluster *other;
    for (size_t index = 0; (other = cluster->sibling(cluster, index)); index++) {
        bool remembered =
            !identity_is_blank(other->identity) && (other->config->namespaces || !cluster->config->namespaces);
        if (!remembered && clock_boot() - other->made_at < LONGEST_WAIT &&
            !feed_state(other->feed, KIND_NAMESPACE, NULL).settled)
            return true;
    }
    return false;
}
