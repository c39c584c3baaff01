/* output.c: a conversion as the text of a file. */
#include "base/text.h"
#include "config/ini.h"
#include "import/original.h"

#define COMMENT_WIDTH 100

static void add_comment(Buffer *out, const char *text) {
    CLEANUP_STRV char **words = strv_split(text, " ");
    size_t start = out->size;

    buffer_add_text(out, "# -");
    STRV_FOREACH(word, words) {
        if (word != words && out->size - start + strlen(*word) >= COMMENT_WIDTH) {
            start = out->size + 1;
            buffer_add_text(out, "\n#  ");
        }
        buffer_printf(out, " %s", *word);
    }
    buffer_add_text(out, "\n");
}

/* A rule is spelled out in full, so that it means the same beside any section of that name in an earlier file. */
static bool is_printed(const Section *section, const Setting *setting, const char *value) {
    if (section_is_rule(section->type))
        return *value || !isempty(setting->preset);
    return json_get_string(section->places, setting->key);
}

static void add_section(Conversion *conversion, Buffer *out, const Section *section) {
    buffer_printf(out, "\n[%s]\n", section->title);

    for (const Setting *setting = NULL; (setting = setting_next(section->type, setting));) {
        CLEANUP_FREE char *value = setting_format(setting, &section->fields);
        if (!is_printed(section, setting, value))
            continue;

        CLEANUP_FREE char *quoted = ini_quote(value);
        if (quoted)
            buffer_printf(out, "%s=%s\n", setting->key, quoted);
        else
            refuse(conversion, NULL, "%s: the value for %s holds characters that a configuration file cannot",
                   section_place(section, setting->key), setting->key);
    }
}

char *conversion_text(Conversion *conversion) {
    Buffer out = { 0 };

    buffer_add_text(&out, "# Written by reapctl import. Before you use it:\n");
    STRV_FOREACH(text, conversion->notes)
        add_comment(&out, *text);
    for (SectionType type = 0; type < SECTION_COUNT; type++)
        ARRAY_FOREACH(section, conversion->draft.sections, conversion->draft.n_sections)
            if ((*section)->type == type)
                add_section(conversion, &out, *section);
    return buffer_take(&out);
}
