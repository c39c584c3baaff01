/* shell.c: reads settings that are written as for a shell. Nothing is run or expanded, and no error quotes a line. */
#include <errno.h>

#include "base/text.h"
#include "import/source.h"

#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define LINE_LIMIT 65536

/* A backslash stays unless it protects a quote or a blank, since environment files keep those of a regex. */
static bool is_escape(const char *at, char quote) {
    return *at == '\\' && at[1] && quote != '\'' && strchr(quote ? "\"\\$" : "\"' ", at[1]);
}

/* False if a quote is left open. */
static bool split_words(const char *at, char ***words) {
    while (*(at += strspn(at, WHITESPACE)) && *at != '#') {
        CLEANUP_BUFFER Buffer word = { 0 };
        char quote = 0;
        for (; *at && (quote || !strchr(WHITESPACE, *at)); at++) {
            if (is_escape(at, quote))
                buffer_add(&word, ++at, 1);
            else if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
            else
                buffer_add(&word, at, 1);
        }
        if (quote)
            return false;
        strv_add(words, or_else(word.data, ""));
    }
    return true;
}

static bool is_assignment(const char *word) {
    size_t length = strspn(word, VARIABLE_CHARACTERS);
    return length > 0 && word[length] == '=';
}

static bool is_program(const char *word) {
    return strcasestr(basename(word), "reaper") || strstr(word, "crashloop-operator") ||
           streq(basename(word), "manager");
}

static void add_variable(Source *source, const char *assignment, const char *place) {
    size_t length = strcspn(assignment, "=");
    CLEANUP_FREE char *name = xstrndup(assignment, length);
    const char *value = assignment + length + 1;
    source_add(source, ORIGIN_VARIABLE, name, refers_elsewhere(value) ? NULL : value, place);
}

/* Up to the first of STOPS that no backslash protects. */
static char *take_until(const char **cursor, const char *stops) {
    Buffer out = { 0 };
    for (; **cursor && !strchr(stops, **cursor); (*cursor)++) {
        *cursor += **cursor == '\\' && (*cursor)[1];
        buffer_add(&out, *cursor, 1);
    }
    return buffer_take(&out);
}

/* list[1]=b adds to what list[0]=a began. */
static void add_set_value(Source *source, char *name, const char *value, const char *place) {
    char *index = endswith(name, "]") ? strrchr(name, '[') : NULL;
    bool continues = index && !streq(index, "[0]");
    if (index)
        *index = '\0';

    for (size_t i = source->n_items; continues && i > 0; i--) {
        Item *item = &source->items[i - 1];
        if (streq(item->name, name) && item->value && value) {
            text_setf(&item->value, "%s,%s", item->value, value);
            return;
        }
    }
    source_add(source, ORIGIN_SET, name, value, place);
}

/* a=1,b={x,y} */
static int add_set(Source *source, const char *at, const char *place, char **error) {
    while (*at) {
        CLEANUP_FREE char *name = take_until(&at, "=,");
        if (*at++ != '=')
            return fail(error, -EINVAL, "%s: --set needs name=value, with \\ before a comma in the value", place);

        bool is_list = *at == '{';
        at += is_list;
        CLEANUP_FREE char *value = take_until(&at, is_list ? "}" : ",");
        at += strspn(at, "},");
        if (streq(value, "null") || streq(value, "[]"))
            *value = '\0';

        /* One original's manual puts the name in braces too. */
        name[strcspn(name, "}")] = '\0';
        add_set_value(source, name + (*name == '{'), refers_elsewhere(value) ? NULL : value, place);
    }
    return 0;
}

static int add_helm_flag(Source *source, const char *flag, const char *value, const char *place, char **error) {
    if (streq(flag, "--set") || streq(flag, "--set-string"))
        return add_set(source, value, place, error);
    if (startswith(flag, "--set-"))
        return fail(error, -EINVAL, "%s: %s is not read; import the output of helm get values instead", place, flag);

    if (streq(flag, "-n") || streq(flag, "--namespace"))
        text_set(&source->namespace, value);
    else
        strv_add(&source->unread, strstr(value, "://") ? "a values file at a URL" : value);
    return 0;
}

static int read_helm(Source *source, char *const *words, const char *place, char **error) {
    source->is_chart = true;

    STRV_FOREACH(word, words) {
        CLEANUP_FREE char *flag = xstrndup(*word, strcspn(*word, "="));
        if (**word != '-' && is_program(*word))
            text_set(&source->hint, *word);
        if (!startswith(flag, "--set") && !word_in(flag, "-n --namespace -f --values"))
            continue;

        const char *value = strchr(*word, '=') ? strchr(*word, '=') + 1 : *++word;
        int r = value ? add_helm_flag(source, flag, value, place, error)
                      : fail(error, -EINVAL, "%s: %s has no value", place, flag);
        if (r < 0)
            return r;
    }
    return 0;
}

static char *const *skip_assignments(char *const *word) {
    while (*word && (is_assignment(*word) || streq(*word, "export") || streq(*word, "env") || streq(*word, "exec")))
        word++;
    return word;
}

/* In an environment file a value needs no quotes, whatever it holds. */
static bool read_bare_value(Source *source, const char *line, const char *place) {
    CLEANUP_FREE char *copy = xstrdup(or_else(startswith(line, "export "), line));
    char *assignment = text_trim(copy);
    if (!is_assignment(assignment) || strspn(strchr(assignment, '=') + 1, "\"'") > 0)
        return false;

    for (char *at = assignment; *at; at++)
        if (strchr(" \t", *at) && at[1] == '#')
            at[1] = '\0';
    add_variable(source, text_trim(assignment), place);
    return true;
}

static int read_line(Source *source, const char *line, const char *place, char **error) {
    CLEANUP_STRV char **words = NULL;
    if (strlen(line) > LINE_LIMIT)
        return fail(error, -E2BIG, "%s: the line is longer than %d bytes", place, LINE_LIMIT);
    if (!split_words(line, &words))
        return read_bare_value(source, line, place) ? 0 : fail(error, -EINVAL, "%s: a quote is not closed", place);
    if (!words || streq(*words, "kubectl") || streq(*words, "set"))
        return 0;
    if (streq(*words, "helm") || startswith(*words, "--set"))
        return read_helm(source, words, place, error);

    char *const *rest = skip_assignments(words);
    bool has_program = *rest && **rest != '-' && !strchr(*rest, '=') && is_program(*rest) &&
                       (rest == words || !endswith(rest[-1], ","));
    if (*rest && !has_program && (rest != words || **rest != '-')) {
        if (read_bare_value(source, line, place))
            return 0;
        return fail(error, -EINVAL, "%s: expected NAME=value, flags, a helm command or YAML", place);
    }

    for (char *const *word = words; word < rest; word++)
        if (is_assignment(*word))
            add_variable(source, *word, place);
    if (has_program)
        text_set(&source->hint, *rest++);
    return source_add_flags(source, rest, place, error);
}

int read_shell(Inputs *inputs, const char *text, const char *name, char **error) {
    CLEANUP_FREE char *copy = xstrdup(text);
    Source *source = inputs_add_source(inputs, name);
    size_t number = 0, settings = 0;

    for (char *rest = copy; rest;) {
        CLEANUP_FREE char *place = xasprintf("%s:%zu", name, number + 1);
        CLEANUP_BUFFER Buffer line = { 0 };
        bool continued = true;
        for (; continued && rest; number++) {
            const char *part = text_trim(strsep(&rest, "\n"));
            continued = *part != '#' && endswith(part, "\\");
            buffer_printf(&line, "%.*s ", (int)(strlen(part) - continued), part);
        }

        /* Each helm command is about a release of its own. */
        Source *target = startswith(line.data, "helm ") ? inputs_add_source(inputs, place) : source;
        size_t before = target->n_items;
        int r = read_line(target, text_trim(line.data), place, error);
        if (r < 0)
            return r;
        settings += MAX(target->n_items - before, target != source);
        if (settings > ITEM_LIMIT)
            return fail(error, -E2BIG, "%s: there are more than %d settings", place, ITEM_LIMIT);
    }
    return 0;
}
