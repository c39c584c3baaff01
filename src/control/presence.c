#include "control/presence.h"

#include "base/text.h"
#include "view/survey.h"

#define PATIENCE (3 * SECOND)

typedef struct Presence {
    Call *call;
    Target target;
    PresenceDone done; /* NULL once it has run */
    size_t open;
    char *error;
    Timer timer;
} Presence;

static bool has_target(const View *view, const Target *target) {
    return target->name ? view_find(view, target->kind, target->namespace, target->name)
                        : view_find(view, KIND_NAMESPACE, NULL, target->namespace);
}

static void finish(Presence *presence, const char *doubt) {
    if (presence->done)
        MOVE(presence->done)(presence->call, doubt);
}

static void give_up(void *userdata) {
    Presence *presence = userdata;
    CLEANUP_FREE char *text = target_text(&presence->target);
    CLEANUP_FREE char *doubt = presence->open || presence->error
                                   ? xasprintf("cannot tell whether %s exists: %s", text,
                                               or_else(presence->error, "a cluster has not answered"))
                                   : xasprintf("reapd sees no %s now; check the spelling", text);
    finish(presence, doubt);
}

static void on_read(void *userdata, const View *fresh, const char *error) {
    Presence *presence = userdata;
    presence->open--;
    if (error)
        text_set(&presence->error, error);
    if (!error && has_target(fresh, &presence->target))
        finish(presence, NULL);
    else if (!presence->open)
        give_up(presence);
}

static void presence_free(void *pointer) {
    Presence *presence = pointer;
    timer_done(&presence->timer);
    free(presence->error);
    free(presence);
}

static void release_survey(void *survey) {
    survey_free(survey);
}

static bool covers(const Target *target, const Cluster *cluster) {
    return !target->cluster || streq(target->cluster, cluster->name);
}

void call_look_for(Call *call, Target target, PresenceDone done) {
    bool seen = !target.name && !target.namespace;
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters)
        seen = seen || (covers(&target, *cluster) && has_target((*cluster)->view, &target));
    if (seen) {
        done(call, NULL);
        return;
    }

    Presence *presence = call_defer(call, presence_free, NEW(Presence));
    *presence = (Presence){ call, target, done, .timer = { .fire = give_up, .userdata = presence } };
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters) {
        if (!covers(&target, *cluster))
            continue;
        Survey *survey = survey_new(call_client(call, (*cluster)->config), on_read, presence);
        call_defer(call, release_survey, survey);
        if (target.name)
            survey_get(survey, target.kind, target.namespace, target.name);
        else
            survey_get(survey, KIND_NAMESPACE, NULL, target.namespace);
        presence->open++;
    }
    timer_start(&presence->timer, presence->open ? PATIENCE : 0);
}
