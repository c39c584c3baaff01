/* How settings have changed, and the records of a start or reload that changed them. */
#include <errno.h>

#include "base/text.h"
#include "fleet/clusters.h"
#include "store/notes.h"

#define TOPIC "daemon"
#define KEY "settings"
#define CHANGES_IN_MESSAGE 12

typedef struct Changes {
    char **phrases, **sections;
    json_object *keys;
} Changes;

static void note_section(Changes *changes, const char *verb, const char *key) {
    const char *dot = strrchr(key, '.');
    CLEANUP_FREE char *section = xstrndup(key, dot ? (size_t)(dot - key) : strlen(key));
    if (!strv_contains(changes->sections, section))
        strv_addf(&changes->phrases, "%s [%s]", verb, section);
    strv_add_new(&changes->sections, section);
}

static bool has_section_of(json_object *settings, const char *key) {
    const char *dot = strrchr(key, '.');
    size_t length = dot ? (size_t)(dot - key) + 1 : 0;
    json_object_object_foreach(settings, other, value) {
        (void)value;
        if (strncmp(other, key, length) == 0 && !strchr(other + length, '.'))
            return true;
    }
    return false;
}

/* A key that only one side has in a section that both have came with another release, and is no change. */
static void note_sections_only_in(Changes *changes, const char *verb, json_object *these, json_object *others) {
    json_object_object_foreach(these, key, value) {
        (void)value;
        if (json_object_object_get_ex(others, key, NULL) || has_section_of(others, key))
            continue;
        note_section(changes, verb, key);
        json_append(changes->keys, json_new_string(key));
    }
}

static void note_values(Changes *changes, json_object *before, json_object *after) {
    json_object_object_foreach(after, key, value) {
        json_object *old = NULL;
        if (!json_object_object_get_ex(before, key, &old) || json_object_equal(old, value))
            continue;
        strv_addf(&changes->phrases, "%s=%s (was %s)", key, or_else(json_object_get_string(value), ""),
                  or_else(json_object_get_string(old), "empty"));
        json_append(changes->keys, json_new_string(key));
    }
}

static char *summarize(char *const *phrases) {
    Buffer text = { 0 };
    size_t count = strv_length(phrases);
    for (size_t index = 0; index < MIN(count, CHANGES_IN_MESSAGE); index++)
        buffer_printf(&text, "%s%s", index ? "; " : "", phrases[index]);
    if (count > CHANGES_IN_MESSAGE)
        buffer_printf(&text, "; and %zu more", count - CHANGES_IN_MESSAGE);
    return buffer_take(&text);
}

static void compare(Changes *changes, json_object *before, json_object *after) {
    note_values(changes, before, after);
    note_sections_only_in(changes, "added", after, before);
    note_sections_only_in(changes, "removed", before, after);
    strv_free(MOVE(changes->sections));
}

char **settings_changes(json_object *before, const Config *config) {
    CLEANUP_JSON json_object *after = config_describe(config), *keys = json_new_array();
    Changes changes = { .keys = keys };
    compare(&changes, before, after);
    return changes.phrases;
}

json_object *fleet_last_settings(const Fleet *fleet) {
    CLEANUP_JSON json_object *settings = NULL;
    int r = store_get_note(fleet->store, "", TOPIC, KEY, &settings);
    if (r < 0 && r != -ENOENT)
        log_warning("cannot tell whether the settings have changed: %s", store_read_error(fleet->store));
    return json_object_is_type(settings, json_type_object) ? MOVE(settings) : json_new_object();
}

static void announce_cluster(Fleet *fleet, const ClusterConfig *cluster, const char *actor) {
    CLEANUP_BUFFER Buffer live = { 0 };
    bool acts = !fleet->read_only && !cluster->dry_run;
    ARRAY_FOREACH(policy, fleet->config->policies, fleet->config->n_policies)
        if (acts && !policy->dry_run && policy_applies(policy, cluster))
            buffer_printf(&live, ", [%s %s]", policy_type_name(policy->type), policy->name);
    if (acts && cluster->crash_loop_policies)
        buffer_add_text(&live, ", its own CrashLoopPolicies");

    Record *record = record_new(ACTION_CONFIGURE, RESULT_DONE);
    text_set(&record->cluster, cluster->name);
    text_set(&record->actor, actor);
    record->message = xasprintf("added [Cluster %s]. Rules that are live in this new cluster: %s", cluster->name,
                                live.size ? live.data + 2 : "none");
    report(fleet->reporter, record, NULL, NULL);
}

void fleet_record_settings(Fleet *fleet, const char *actor) {
    CLEANUP_JSON json_object *before = fleet_last_settings(fleet), *after = config_describe(fleet->config);
    if (json_object_equal(before, after))
        return;
    store_remember(fleet->store, "", TOPIC, KEY, json_object_get(after));
    if (json_object_object_length(before) == 0)
        return;

    CLEANUP(record_freep) Record *record = record_new(ACTION_CONFIGURE, RESULT_DONE);
    Changes changes = { .keys = json_replace(&record->detail.keys, json_new_array()) };
    ARRAY_FOREACH(cluster, fleet->config->clusters, fleet->config->n_clusters) {
        CLEANUP_FREE char *section = xasprintf("Cluster %s", cluster->name), *key = xasprintf("%s.", section);
        if (has_section_of(before, key))
            continue;
        announce_cluster(fleet, cluster, actor);
        strv_add(&changes.sections, section);
    }
    compare(&changes, before, after);

    if (changes.phrases) {
        record->message = summarize(changes.phrases);
        text_set(&record->actor, actor);
        report(fleet->reporter, MOVE(record), NULL, NULL);
    }
    strv_free(changes.phrases);
}
