/* read.c: files into a draft, line by line. */
#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "config/draft.h"
#include "config/form.h"
#include "config/ini.h"
#include "config/spelling.h"

#define FILE_LIMIT ((size_t)4 << 20)
#define SECTION_LIMIT 20000
#define DEFAULT_CREDENTIALS "/run/credentials/reapd.service"

typedef struct Reading {
    Draft *draft;
    const char *path;
    const char *installed; /* where the file is, or will be: paths in it start there */
    bool lenient;
    char **error;
    Section *section;
    size_t header_line;
    const char *place;
} Reading;

static int find_section_type(const char *word, char **error) {
    CLEANUP_STRV char **names = NULL;

    for (SectionType type = 0; type < SECTION_COUNT; type++) {
        if (same_word(word, section_type_name(type)))
            return (int)type;
        strv_add(&names, section_type_name(type));
    }
    CLEANUP_FREE char *advice = spelling_advice(word, names);
    CLEANUP_FREE char *shown = text_printable(word);
    return fail(error, -EINVAL, "there is no section [%s]; %s", shown, advice);
}

static int check_section_name(SectionType type, const char *name, char **error) {
    switch (type) {
    case SECTION_DAEMON:
        return *name ? fail(error, -EINVAL, "[Daemon] takes no name") : 0;
    case SECTION_CLUSTER:
        return *name ? form_cluster_name(name, error) : fail(error, -EINVAL, "write [Cluster NAME]");
    case SECTION_FENCE:
        return *name ? form_pattern(name, error) : fail(error, -EINVAL, "write [Fence NODE], or [Fence *] for all");
    default:
        return *name ? form_name(name, error) : 0;
    }
}

/* The line of PLACE, if that is in the file at hand. */
static const char *line_in_this_file(const Reading *reading, const char *place) {
    return startswith(startswith(place, reading->path), ":");
}

static int open_section(Reading *reading, const char *header, char **error) {
    if (strstr(header, "://"))
        return fail(error, -EINVAL, "a section header cannot hold a URL");

    CLEANUP_FREE char *word = xstrndup(header, strcspn(header, WHITESPACE));
    CLEANUP_FREE char *rest = xstrdup(header + strlen(word));
    char *name = text_trim(rest);
    /* As in git's configuration: [Cluster "prod"]. */
    if (strlen(name) > 2 && *name == '"' && endswith(name, "\"")) {
        name[strlen(name) - 1] = '\0';
        name++;
    }

    int type = find_section_type(word, error);
    int r = type < 0 ? type : check_section_name((SectionType)type, name, error);
    if (r < 0 || (reading->lenient && type != SECTION_DAEMON))
        return r;
    if (reading->draft->n_sections >= SECTION_LIMIT)
        return fail(error, -E2BIG, "there are more than %d sections", SECTION_LIMIT);

    Section *section = draft_section(reading->draft, (SectionType)type,
                                     type == SECTION_DAEMON ? NULL : or_else(name, "default"), reading->place);
    const char *line = line_in_this_file(reading, section->place);
    if (type == SECTION_FENCE && line && !streq(section->place, reading->place))
        draft_warn(reading->draft, reading->place,
                   "[%s] is also on line %s, and the two are one section; for the same node name in another "
                   "cluster, write it as a glob that only it matches",
                   section->title, line);
    reading->section = section;
    return 0;
}

static int resolve_path(const Reading *reading, const Setting *setting, char **path, char **error) {
    const char *credential = startswith(*path, "%d/");
    if (**path == '~' || **path == '$')
        return fail(error, -EINVAL, "%s: ~ and $ are not expanded; write the whole path", setting->key);

    if (credential) {
        text_setf(path, "%s/%s", or_else(getenv("CREDENTIALS_DIRECTORY"), DEFAULT_CREDENTIALS), credential);
    } else {
        CLEANUP_FREE char *relative = *path;
        *path = path_beside(reading->installed, relative);
    }
    return 0;
}

/* A repeated header may be meant to change a value, but hardly to drop a list or a filter. */
static int check_repetition(const Reading *reading, const Setting *setting, const char *earlier, char **error) {
    bool is_list = setting->type == VALUE_LIST || setting->type == VALUE_MASK || setting->type == VALUE_GUARDS;
    bool is_filter = setting->type == VALUE_SELECTOR || setting->type == VALUE_REGEX;
    CLEANUP_FREE char *fault =
        xasprintf("%s is given twice in [%s], here and on line %s", setting->key, reading->section->title, earlier);
    if (is_list || is_filter || strtoul(earlier, NULL, 10) > reading->header_line)
        return fail(error, -EINVAL, "%s; %s", fault,
                    is_list ? "write one list, and end a line with \\ to continue it" : "keep one");
    draft_warn(reading->draft, reading->place, "%s, which has no effect", fault);
    return 0;
}

static int set_key(const Reading *reading, const IniEntry *entry, char **error) {
    Section *section = reading->section;
    if (!section)
        return fail(error, -EINVAL, "a key must follow a section header, such as [Daemon]");
    const Setting *setting = setting_find(section->type, entry->name, error);
    if (!setting)
        return -EINVAL;
    const char *earlier = line_in_this_file(reading, json_get_string(section->places, setting->key));
    CLEANUP_FREE char *before = earlier ? setting_format(setting, &section->fields) : NULL;

    CLEANUP_FREE char *value = xstrdup(entry->value);
    bool is_path = setting->type == VALUE_PATH || (setting->type == VALUE_PROGRAM && strchr(value, '/'));
    bool adds = setting->repeats && !isempty(before) && *value;
    if (adds)
        text_setf(&value, "%s; %s", before, value);
    int r = is_path && *value ? resolve_path(reading, setting, &value, error) : 0;
    if (r == 0)
        r = setting_parse(setting, &section->fields, value, error);
    if (r < 0)
        return r;

    /* Nothing is lost if the two agree, or if the first is empty, as one writes it for systemd. */
    CLEANUP_FREE char *after = isempty(before) || adds ? NULL : setting_format(setting, &section->fields);
    if (after && !streq(before, after) && check_repetition(reading, setting, earlier, error) < 0)
        return -EINVAL;
    json_set_string(section->places, setting->key, reading->place);
    return 0;
}

static int on_entry(void *userdata, const IniEntry *entry) {
    Reading *reading = userdata;
    CLEANUP_FREE char *place = xasprintf("%s:%zu", reading->path, entry->line), *cause = NULL;
    reading->place = place;
    if (entry->type == INI_SECTION || entry->type == INI_BAD_SECTION) {
        reading->section = NULL;
        reading->header_line = entry->line;
    }

    /* The header has been refused, and that is the one error. */
    if (entry->type == INI_KEY && !reading->section && reading->header_line)
        return 0;

    int r;
    if (entry->type == INI_SECTION)
        r = open_section(reading, entry->name, &cause);
    else
        r = entry->type == INI_KEY ? set_key(reading, entry, &cause) : fail(&cause, -EINVAL, "%s", entry->value);
    /* Passing over one of these would lead reapctl to another daemon, or another history. */
    bool locates_daemon = reading->section && entry->type == INI_KEY &&
                          (same_word(entry->name, "StateDirectory") || same_word(entry->name, "ControlSocket"));
    if (r >= 0 || (reading->lenient && !locates_daemon))
        return 0;
    if (reading->section)
        reading->section->faulty = true;
    return draft_collect(reading->draft, fail(reading->error, r, "%s: %s", place, cause), reading->error);
}

static int read_file(Reading reading, bool optional) {
    CLEANUP_FREE char *text = NULL;
    int r = file_read_text(reading.path, FILE_LIMIT, &text, optional ? NULL : reading.error);
    if (r < 0)
        return optional ? 0 : draft_collect(reading.draft, r, reading.error);
    return ini_read(text, on_entry, &reading);
}

int draft_read(Draft *draft, const char *path, bool lenient, char **error) {
    CLEANUP_FREE char *directory = xasprintf("%s.d", path);
    CLEANUP_STRV char **drop_ins = NULL;

    int r = read_file((Reading){ draft, path, path, lenient, error }, false);
    if (r == 0 && lenient)
        (void)list_files(directory, "*.conf", &drop_ins, NULL);
    else if (r == 0)
        r = draft_collect(draft, list_files(directory, "*.conf", &drop_ins, error), error);

    CLEANUP_FREE char *extra = draft->extra ? xasprintf("%s/%s", directory, or_else(draft->extra_name, "")) : NULL;
    if (extra)
        strv_add_new(&drop_ins, extra);
    if (draft->extra_name)
        strv_sort(drop_ins);
    STRV_FOREACH(drop_in, drop_ins) {
        const char *file = streq(*drop_in, extra) ? draft->extra : *drop_in;
        if (r == 0)
            r = read_file((Reading){ draft, file, *drop_in, lenient, error }, lenient);
    }
    return r;
}
