/* config, reload and accept: what the daemon takes its clusters and rules to be. */
#include "base/text.h"
#include "control/handlers.h"
#include "fleet/preview.h"

static json_object *describe_reload(json_object *before, const Config *config, bool dry_run) {
    CLEANUP_STRV char **changes = settings_changes(before, config);
    json_object *answer = json_new_object();
    json_set_integer(answer, "clusters", (int64_t)config->n_clusters);
    json_set_bool(answer, "dry_run", dry_run);
    json_set_bool(answer, "changed", changes);
    json_set(answer, "changes", json_new_strv(changes));
    json_set(answer, "warnings", json_new_strv(config->warnings));
    return answer;
}

void handle_config(Call *call) {
    json_object *answer = json_new_object();
    json_set_bool(answer, "daemon", call->fleet->mode->automatic);
    json_set(answer, "settings", config_list(call->fleet->config));
    call_answer(call, answer);
}

void handle_reload(Call *call) {
    CLEANUP_JSON json_object *before = config_describe(call->fleet->config);
    CLEANUP_FREE char *error = NULL;
    if (fleet_reload(call->fleet, call->actor, &error) < 0) {
        call_fail(call, EXIT_BAD_CONFIG, "%s", error);
        call_hint(call, "Reload refused; reapd keeps running with its previous settings.");
        return;
    }
    call_answer(call, describe_reload(before, call->fleet->config, false));
}

typedef struct Previewing {
    Preview *preview;
    json_object *answer;
    Timer *timer;
} Previewing;

static void answer_if_ready(void *userdata) {
    Call *call = userdata;
    Previewing *state = call->state;
    if (!preview_is_ready(state->preview)) {
        timer_await_event(state->timer, SECOND);
        return;
    }
    preview_describe(state->preview, state->answer);
    call_answer(call, json_object_get(state->answer));
}

void handle_preview(Call *call) {
    const char *cluster = json_get_string(call->request, "cluster");
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_FREE char *error = NULL;
    if (fleet_load_config(call->fleet, &config, &error) < 0) {
        call_fail(call, EXIT_BAD_CONFIG, "%s", error);
        return;
    }

    CLEANUP_JSON json_object *before = fleet_last_settings(call->fleet);
    Previewing *state = call->state = CALL_NEW(call, Previewing);
    state->answer = call_keep(call, describe_reload(before, config, true));
    state->timer = call_timer(call, answer_if_ready, call);
    if (cluster && !config_find_cluster(config, cluster))
        error = no_such_cluster(config, cluster);
    if (error || preview_new(MOVE(config), call->fleet, cluster, &state->preview, &error) < 0) {
        call_fail(call, EXIT_FAILURE, "%s", error);
        return;
    }
    call_defer(call, preview_free, state->preview);
    answer_if_ready(call);
}

static void accept_cluster(Call *call, Cluster *cluster) {
    CLEANUP_FREE char *error = NULL, *mismatch = cluster_mismatch(cluster, cluster->view);
    const char *stale = cluster_stale(cluster, BIT(KIND_NAMESPACE), NULL);
    if (stale || (mismatch && fleet_accept(cluster, call->actor, &error) < 0)) {
        call_fail(call, EXIT_FAILURE, "%s: %s", cluster->name, or_else(error, stale));
        return;
    }
    json_object *answer = json_new_object();
    json_set_string(answer, "cluster", cluster->name);
    json_set_bool(answer, "changed", mismatch);
    call_answer(call, answer);
}

void handle_accept(Call *call) {
    call_await_view(call, json_get_string(call->request, "cluster"), accept_cluster);
}
