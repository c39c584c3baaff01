/* Pausing what is yet to be deployed is fine, but a mistyped name must not pass for protection. */
#include "base/text.h"
#include "control/pauses.h"

#define LONGEST_WAIT (3 * SECOND)

typedef struct Presence {
    Call *call;
    Target target;
    size_t open;
    const char *error;
} Presence;

static bool has_target(const View *view, const Target *target) {
    return target->name ? view_find(view, target->kind, target->namespace, target->name)
                        : view_find(view, KIND_NAMESPACE, NULL, target->namespace);
}

static void answer_with_doubt(void *userdata) {
    const Presence *presence = userdata;
    CLEANUP_FREE char *text = target_text(&presence->target);
    if (presence->call->reply)
        return;
    if (presence->open || presence->error)
        answer_add(presence->call, "warnings", "cannot tell whether %s exists: %s", text,
                   or_else(presence->error, "a cluster has not answered"));
    else
        answer_add(presence->call, "warnings", "reapd sees no %s now; check the spelling", text);
    answer_when_shared(presence->call, NULL);
}

static void on_read(void *userdata, const View *fresh, const char *error) {
    Presence *presence = userdata;
    presence->open--;
    if (error)
        presence->error = call_copy(presence->call, error);
    if (!error && has_target(fresh, &presence->target))
        answer_when_shared(presence->call, NULL);
    else if (!presence->open)
        answer_with_doubt(presence);
}

static bool covers(const Target *target, const Cluster *cluster) {
    return !target->cluster || streq(target->cluster, cluster->name);
}

void answer_if_present(Call *call, Target target) {
    bool seen = !target.name && !target.namespace;
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters)
        seen = seen || (covers(&target, *cluster) && has_target((*cluster)->view, &target));
    if (seen) {
        answer_when_shared(call, NULL);
        return;
    }

    Presence *presence = CALL_NEW(call, Presence);
    *presence = (Presence){ call, target };
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters) {
        if (!covers(&target, *cluster))
            continue;
        Fetch *fetch = call_fetch(call, (*cluster)->config, on_read, presence);
        if (target.name)
            fetch_get(fetch, target.kind, target.namespace, target.name);
        else
            fetch_get(fetch, KIND_NAMESPACE, NULL, target.namespace);
        presence->open++;
    }
    timer_start(call_timer(call, answer_with_doubt, presence), presence->open ? LONGEST_WAIT : 0);
}
