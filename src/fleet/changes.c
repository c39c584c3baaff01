/* The record of a start or reload that changed settings. */
#include <errno.h>

#include "base/text.h"
#include "fleet/member.h"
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
    if (strv_contains(changes->sections, section))
        return;
    CLEANUP_FREE char *phrase = xasprintf("%s [%s]", verb, section);
    strv_add(&changes->sections, section);
    strv_add(&changes->phrases, phrase);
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
        CLEANUP_FREE char *phrase = xasprintf("%s=%s (was %s)", key, or_else(json_object_get_string(value), ""),
                                              or_else(json_object_get_string(old), "empty"));
        strv_add(&changes->phrases, phrase);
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

void fleet_record_settings(Fleet *fleet, const char *actor) {
    CLEANUP_JSON json_object *before = NULL;
    CLEANUP_JSON json_object *after = config_describe(fleet->config);
    int r = store_get_note(fleet->store, "", TOPIC, KEY, &before);
    if (r < 0 && r != -ENOENT) {
        CLEANUP_FREE char *why = store_read_error(fleet->store);
        log_warning("the history will not show whether the settings have changed: %s", why);
    }
    if (json_object_equal(before, after))
        return;
    store_remember(fleet->store, "", TOPIC, KEY, json_object_get(after));
    if (!json_object_is_type(before, json_type_object))
        return;

    CLEANUP(record_freep) Record *record = record_new(ACTION_CONFIGURE, RESULT_DONE);
    Changes changes = { .keys = json_set(record->detail, "keys", json_new_array()) };
    note_values(&changes, before, after);
    note_sections_only_in(&changes, "added", after, before);
    note_sections_only_in(&changes, "removed", before, after);

    if (changes.phrases) {
        record->message = summarize(changes.phrases);
        text_set(&record->actor, actor);
        report(fleet->reporter, MOVE(record), NULL, NULL);
    }
    strv_free(changes.phrases);
    strv_free(changes.sections);
}
