#include "config/ini.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

#include "base/text.h"

#define LIST_LIMIT 10000

/* inih splits keys from values. It cuts lines at 200 bytes and headers at 50, never reports an empty section, and knows
 * no quotes, so headers and values are taken from the whole line here. */
typedef struct Reader {
    int (*handle)(void *userdata, const IniEntry *entry);
    void *userdata;
    int result;
    char *rest; /* NULL at the end */
    size_t line;
    char *text;    /* of that line */
    bool awaiting; /* inih has the line, and has not reported a key yet */
} Reader;

/* Where the quotation that starts at AT ends, or NULL. An apostrophe inside a word starts none. */
static const char *closing_quote(const char *start, const char *at) {
    bool opens = (*at == '"' || *at == '\'') && (at == start || strchr(LIST_SEPARATORS "=~", at[-1]));
    return opens ? strchr(at + 1, *at) : NULL;
}

static char *cut_comment(char *text) {
    for (size_t i = 0; text[i]; i++) {
        const char *end = closing_quote(text, text + i);
        if (end) {
            i = (size_t)(end - text);
        } else if (i > 0 && strchr("#;", text[i]) && strchr(BLANKS, text[i - 1])) {
            text[i] = '\0';
            break;
        }
    }
    return text_trim(text);
}

/* Passes over blank lines and comments. */
static bool next_line(Reader *reader) {
    while (reader->rest) {
        reader->text = text_trim(strsep(&reader->rest, "\n"));
        reader->line++;
        if (*reader->text && !strchr("#;", *reader->text))
            return true;
    }
    return false;
}

static void report(Reader *reader, IniEntry entry) {
    if (reader->result >= 0)
        reader->result = reader->handle(reader->userdata, &entry);
}

static char *feed_inih(char *buffer, int size, void *userdata) {
    Reader *reader = userdata;
    if (reader->awaiting)
        report(reader,
               (IniEntry){ INI_BAD_LINE, reader->line, NULL,
                           "expected Key=value or [Section]; to continue a value, end the line before with \\" });

    while ((reader->awaiting = next_line(reader)) && *reader->text == '[') {
        /* The last bracket, since a glob may hold others. */
        char *end = strrchr(cut_comment(reader->text), ']');
        if (end && strchr("#;", end[1])) {
            *end = '\0';
            report(reader, (IniEntry){ INI_SECTION, reader->line, text_trim(reader->text + 1) });
        } else
            report(reader, (IniEntry){ INI_BAD_SECTION, reader->line, NULL,
                                       "a section header must end with ] and stand alone" });
    }
    /* With room to spare: a full buffer would make inih read on, as for the rest of a long line. */
    return reader->awaiting && snprintf(buffer, (size_t)size, "%.*s\n", size - 3, reader->text) > 0 ? buffer : NULL;
}

static const char *value_fault(const char *value) {
    static const char *const curly_quotes[] = { "\u2018", "\u2019", "\u201c", "\u201d", "\u201e" };

    if ((*value == '"' || *value == '\'') && !closing_quote(value, value))
        return "the quote that starts the value is not closed";
    ARRAY_FOREACH(quote, curly_quotes, ELEMENTSOF(curly_quotes))
        if (startswith(value, *quote))
            return "the value starts with a typographic quote; write \" or none";
    for (const char *at = value; *at; at++)
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == '\x7f')
            return "the value holds a control character";
    return strstr(value, "\u00a0") ? "the value holds a no-break space; write a plain one" : NULL;
}

static char *unquote(char *value) {
    const char *end = closing_quote(value, value);
    if (!end || end[1])
        return value;
    value[end - value] = '\0';
    return value + 1;
}

static int on_key(void *userdata, UNUSED const char *section, const char *name, const char *clipped_value) {
    Reader *reader = userdata;
    if (!clipped_value || !*name)
        return 0;
    reader->awaiting = false;

    size_t line = reader->line;
    CLEANUP_BUFFER Buffer whole = { 0 };
    buffer_add_text(&whole, cut_comment(reader->text + strcspn(reader->text, "=:") + 1));
    while (whole.size > 0 && whole.data[whole.size - 1] == '\\') {
        whole.data[whole.size - 1] = ' ';
        if (next_line(reader))
            buffer_add_text(&whole, cut_comment(reader->text));
    }
    char *value = text_trim(whole.data);
    const char *fault = value_fault(value);
    report(reader, (IniEntry){ fault ? INI_BAD_LINE : INI_KEY, line, name, fault ? fault : unquote(value) });
    return 1;
}

int ini_read(const char *text, int (*handle)(void *userdata, const IniEntry *entry), void *userdata) {
    CLEANUP_FREE char *copy = xstrdup(text);
    Reader reader = { .handle = handle, .userdata = userdata, .rest = copy };

    /* A bad line has been reported already; only a failed allocation is negative. */
    end_if_out_of_memory(ini_parse_stream(feed_inih, &reader, on_key, &reader) < 0);
    return reader.result;
}

int ini_split_list(const char *value, const char *separators, char ***ret, char **error) {
    CLEANUP_STRV char **list = NULL;
    const char *at = value;

    for (size_t count = 0; *(at += strspn(at, separators)); count++) {
        CLEANUP_BUFFER Buffer word = { 0 };
        if (count == LIST_LIMIT)
            return fail(error, -E2BIG, "the list has more than %d entries", LIST_LIMIT);

        for (; *at && !strchr(separators, *at); at++) {
            const char *end = closing_quote(value, at);
            if (end) {
                buffer_add(&word, at + 1, (size_t)(end - at - 1));
                at = end;
            } else {
                buffer_add(&word, at, 1);
            }
        }
        if (word.size > 0)
            strv_add(&list, word.data);
    }
    *ret = MOVE(list);
    return 0;
}

char *ini_join_list(char *const *list) {
    Buffer out = { 0 };

    STRV_FOREACH(word, list) {
        const char *equals = strchr(*word, '=');
        int head = equals ? (int)(equals - *word) + 1 : 0;
        const char *quote = strchr(*word, '"') ? "'" : "\"";
        if (!strpbrk(*word, LIST_SEPARATORS "\"'"))
            quote = "";
        buffer_printf(&out, "%s%.*s%s%s%s", word == list ? "" : " ", head, *word, quote, *word + head, quote);
    }
    return buffer_take(&out);
}

char *ini_quote(const char *value) {
    static const char *const quotes[] = { "", "\"", "'" };

    ARRAY_FOREACH(quote, quotes, ELEMENTSOF(quotes)) {
        CLEANUP_FREE char *written = xasprintf("%s%s%s", *quote, value, *quote), *copy = xstrdup(written);
        char *read = cut_comment(copy);
        if (!endswith(read, "\\") && !value_fault(read) && streq(unquote(read), value))
            return MOVE(written);
    }
    return NULL;
}
