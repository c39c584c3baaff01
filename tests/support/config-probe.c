/* Shows the Python tests what the programs keep to themselves.
 *
 *   config-probe settings        each section's keys and defaults, and the guards
 *   config-probe describe FILE   the effective settings
 *   config-probe select FILE     for {"selectors": [...], "labels": [{...}]}, the indexes that each selector matches
 *   config-probe durations FILE  each duration of a JSON array in microseconds
 */
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "config/settings.h"

static json_object *list_settings(void) {
    json_object *out = json_new_object();
    json_object *sections = json_set(out, "sections", json_new_object());
    json_object *guards = json_set(out, "liftable", json_new_object());

    for (SectionType type = 0; type < SECTION_COUNT; type++) {
        json_object *keys = json_set(sections, section_type_name(type), json_new_object());
        for (const Setting *setting = NULL; (setting = setting_next(type, setting));) {
            CLEANUP_FREE char *mask =
                setting->preset_mask ? value_format(setting, &(Mask){ setting->preset_mask() }) : NULL;
            json_set_string(keys, setting->key, or_else(setting->preset, or_else(mask, "")));
        }
    }
    for (Guard guard = GUARD_NONE + 1; guard < GUARD_COUNT; guard++)
        json_set_bool(guards, guard_name(guard), guard_liftable(guard));
    return out;
}

static json_object *describe(const char *path, char **error) {
    CLEANUP(config_freep) Config *config = NULL;
    return config_load(path, &config, error) < 0 ? NULL : config_describe(config);
}

static bool matches(const Selector *selector, json_object *map) {
    CLEANUP_BUFFER Buffer labels = { 0 };
    json_object_iter member;

    json_object_object_foreachC(map, member) {
        const char *value = json_object_get_string(member.val);
        buffer_add(&labels, member.key, strlen(member.key) + 1);
        buffer_add(&labels, value, strlen(value) + 1);
    }
    return selector_matches(selector, labels.data);
}

static json_object *read_cases(const char *path, char **error) {
    CLEANUP_FREE char *text = NULL;
    json_object *cases = NULL;
    if (file_read_text(path, SIZE_MAX, &text, error) < 0 || json_parse(text, strlen(text), &cases, error) < 0)
        return NULL;
    return cases;
}

/* Here and below, what does not parse gives null. */
static json_object *measure_all(const char *path, char **error) {
    CLEANUP_JSON json_object *cases = read_cases(path, error);
    if (!cases)
        return NULL;

    json_object *out = json_new_array(), *item;
    JSON_FOREACH(item, cases) {
        Usec duration;
        bool valid = duration_parse(json_object_get_string(item), &duration, NULL) == 0;
        json_append(out, valid ? json_object_new_int64(duration) : NULL);
    }
    return out;
}

static json_object *select_all(const char *path, char **error) {
    CLEANUP_JSON json_object *cases = read_cases(path, error);
    if (!cases)
        return NULL;

    json_object *out = json_new_array(), *maps = json_get_array(cases, "labels"), *item;
    JSON_FOREACH(item, json_get_array(cases, "selectors")) {
        CLEANUP(selector_freep) Selector *selector = NULL;
        bool valid = selector_parse(json_object_get_string(item), &selector, NULL) == 0;
        json_object *found = json_append(out, valid ? json_new_array() : NULL);
        for (size_t i = 0; valid && i < json_length(maps); i++)
            if (matches(selector, json_object_array_get_idx(maps, i)))
                json_append(found, json_object_new_uint64(i));
    }
    return out;
}

int main(int argc, char **argv) {
    CLEANUP_FREE char *error = NULL;
    CLEANUP_JSON json_object *out = NULL;

    if (argc == 2 && streq(argv[1], "settings"))
        out = list_settings();
    else if (argc == 3 && streq(argv[1], "describe"))
        out = describe(argv[2], &error);
    else if (argc == 3 && streq(argv[1], "select"))
        out = select_all(argv[2], &error);
    else if (argc == 3 && streq(argv[1], "durations"))
        out = measure_all(argv[2], &error);

    if (!out) {
        (void)fprintf(stderr, "%s\n", or_else(error, "usage: config-probe settings | describe|select|durations FILE"));
        return EXIT_FAILURE;
    }
    return puts(json_text(out)) < 0;
}
