#include "config/draft.h"

#include "base/text.h"

/* A file that is no configuration at all has one on every line. */
#define ERROR_LIMIT 1000

Section *draft_section(Draft *draft, SectionType type, const char *name, const char *place) {
    CLEANUP_FREE char *title = xasprintf("%s%s%s", section_type_name(type), name ? " " : "", or_else(name, ""));

    draft->by_title.key = SET_BY_STRING;
    Section *section = set_get(&draft->by_title, title);
    if (section)
        return section;

    section = NEW(Section);
    *section = (Section){ MOVE(title), type, xstrdup(place), json_new_object() };
    fields_init(type, &section->fields, name);
    set_put(&draft->by_title, section);
    *APPEND(draft->sections, draft->n_sections) = section;
    return section;
}

const char *section_place(const Section *section, const char *key) {
    return or_else(json_get_string(section->places, key), section->place);
}

void draft_warn(Draft *draft, const char *place, const char *format, ...) {
    CLEANUP_FREE char *warning = FORMATTED(format);

    text_setf(&warning, "%s: %s", place, warning);
    strv_add(&draft->warnings, warning);
}

int draft_collect(Draft *draft, int result, char **error) {
    if (result >= 0 || !draft->collects || strv_length(draft->errors) + 1 >= ERROR_LIMIT)
        return result;
    strv_add(&draft->errors, *error);
    return 0;
}

static void section_free(void *item) {
    Section *section = item;
    fields_done(section->type, &section->fields);
    json_object_put(section->places);
    free(section->place);
    free(section->title);
    free(section);
}

void draft_done(Draft *draft) {
    set_done(&draft->by_title, section_free);
    free(draft->sections);
    strv_free(draft->warnings);
    strv_free(draft->errors);
    *draft = (Draft){ 0 };
}
