/* rename and forget: what the database has under a cluster's name. */
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "control/handlers.h"
#include "store/cluster.h"

static json_object *pauses_of(Call *call, const char *name) {
    json_object *list = call_keep(call, json_new_array());
    for (size_t index = 0; index < pauses_count(call->fleet->pauses); index++)
        if (streq(pauses_at(call->fleet->pauses, index)->scope.cluster, name))
            json_append(list, pause_to_json(pauses_at(call->fleet->pauses, index)));
    return list;
}

static void remove_pauses(Fleet *fleet, json_object *list) {
    json_object *each = NULL;
    JSON_FOREACH(each, list) {
        const Pause pause = pause_from_json(each);
        pauses_remove(fleet->pauses, &pause.scope);
    }
    fleet_pauses_changed(fleet);
}

static void copy_pauses(Pauses *pauses, json_object *list, const char *cluster) {
    json_object *each = NULL;
    JSON_FOREACH(each, list) {
        Pause pause = pause_from_json(each);
        pause.scope.cluster = cluster;
        const Pause *other = pauses_get(pauses, &pause.scope);
        if (!other || other->until < pause.until)
            pauses_set(pauses, &pause);
    }
}

static int add_record(void *list, const Record *record) {
    json_append(list, record_to_json(record));
    return 0;
}

/* What is kept under NAME. Fails the call, and gives NULL, if that is nothing. */
static json_object *describe(Call *call, const char *name) {
    Store *store = call->fleet->store;
    json_object *answer = call_keep(call, json_new_object());
    json_set_string(answer, "cluster", name);
    json_object *pauses = json_set(answer, "pauses", json_object_get(pauses_of(call, name)));
    json_object *held = json_set(answer, "held", json_new_array());

    int64_t records = 0;
    if (isempty(name) || store_count_records(store, name, &records) < 0 ||
        store_each_record(store, &(RecordFilter){ .cluster = name, .held = true }, add_record, held) < 0)
        call_fail(call, EXIT_FAILURE, "%s", isempty(name) ? "a cluster has to be named" : store_read_error(store));
    else if (!records && !json_length(pauses) && !identity_is_kept(store, name))
        call_fail(call, EXIT_FAILURE, "reapd has kept nothing of a cluster named %s", name);
    json_set_integer(answer, "records", records);
    return call->reply ? NULL : answer;
}

static void conclude(Call *call, json_object *answer, const char *cluster, char *message) {
    Record *record = record_new(ACTION_CONFIGURE, RESULT_DONE);
    record->cluster = xstrdup(cluster);
    record->message = message;
    text_set(&record->actor, call->actor);
    report(call->fleet->reporter, record, NULL, NULL);
    (void)store_flush(call->fleet->store);
    call_answer(call, json_object_get(answer));
}

static bool is_saved(Call *call, int result) {
    if (result < 0)
        call_fail(call, EXIT_FAILURE, "the database could not be changed: %s",
                  or_else(store_trouble(call->fleet->store), strerror(-result)));
    return result >= 0;
}

void handle_forget(Call *call) {
    const char *name = json_get_string(call->request, "name");
    if (config_find_cluster(call->fleet->config, name)) {
        call_fail(call, EXIT_FAILURE, "%s is still configured. Remove its kubeconfig and its section, and reload",
                  name);
        return;
    }
    json_object *answer = describe(call, name);
    bool dry_run = json_get_bool(call->request, "dry_run");
    if (!answer)
        return;
    json_set_bool(answer, "dry_run", dry_run);
    if (dry_run) {
        call_answer(call, json_object_get(answer));
    } else if (is_saved(call, store_forget_cluster(call->fleet->store, name))) {
        remove_pauses(call->fleet, json_get_array(answer, "pauses"));
        conclude(call, answer, NULL,
                 xasprintf("forgot the cluster %s, with its %" PRId64 " records", name,
                           json_get_integer(answer, "records", 0)));
    }
}

/* A name that is left in the files would start anew, without its pauses and spent limits. */
static bool files_are_ready(Call *call, const char *old_name, const char *new_name) {
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_FREE char *error = NULL;
    if (fleet_load_config(call->fleet, &config, &error) < 0) {
        call_fail(call, EXIT_BAD_CONFIG, "%s", error);
    } else if (config_find_cluster(config, old_name) || !config_find_cluster(config, new_name)) {
        call_fail(call, EXIT_FAILURE, "the configuration has to call the cluster %s first, and no longer %s", new_name,
                  old_name);
        call_hint(call, "Rename its file in ClusterDirectory, its [Cluster] section, and its name in any Clusters=. "
                        "Then run this again, which also reloads.");
    }
    return !call->reply;
}

static bool are_one_cluster(Call *call, const char *old_name, const char *new_name) {
    Store *store = call->fleet->store;
    Identity *before = NULL, *after = NULL;
    if (identity_new(store, old_name, clock_wall(), &before) < 0 ||
        identity_new(store, new_name, clock_wall(), &after) < 0)
        call_fail(call, EXIT_FAILURE, "%s", store_read_error(store));
    else if (!identity_is_blank(before) && !identity_is_blank(after) && !identity_same(before, after))
        call_fail(call, EXIT_FAILURE, "the history of %s is that of another cluster than %s", new_name, old_name);
    identity_free(before);
    identity_free(after);
    return !call->reply;
}

void handle_rename(Call *call) {
    Fleet *fleet = call->fleet;
    const char *old_name = json_get_string(call->request, "name"), *new_name = json_get_string(call->request, "to");
    json_object *answer = files_are_ready(call, old_name, new_name) ? describe(call, old_name) : NULL;
    if (!answer || !are_one_cluster(call, old_name, new_name) ||
        !is_saved(call, store_trouble(fleet->store) ? -EIO : 0))
        return;

    /* Each name has the pauses until the rename is on disk, so that no crash or failure ends one. */
    fleet_end_cluster(fleet, old_name);
    fleet_end_cluster(fleet, new_name);
    copy_pauses(fleet->pauses, json_get_array(answer, "pauses"), new_name);
    (void)store_flush(fleet->store);
    if (!is_saved(call, store_rename_cluster(fleet->store, old_name, new_name))) {
        call_hint(call, "reapd leaves that cluster alone until this has succeeded, or until the next reload.");
        return;
    }
    remove_pauses(fleet, json_get_array(answer, "pauses"));

    CLEANUP_FREE char *error = NULL;
    if (fleet->mode->automatic && fleet_reload(fleet, call->actor, &error) < 0)
        call_fail(call, EXIT_BAD_CONFIG, "it is renamed, but left alone until a reload succeeds: %s", error);
    json_set_string(answer, "to", new_name);
    json_set(answer, "warnings", json_new_strv(fleet->config->warnings));
    conclude(call, answer, new_name, xasprintf("renamed the cluster %s to %s", old_name, new_name));
}
