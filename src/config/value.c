#include "config/value.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "config/ini.h"
#include "config/spelling.h"

#define MASK_BITS (sizeof(Mask) * CHAR_BIT)

static int parse_bool(UNUSED const Setting *setting, const char *text, void *field, char **error) {
    static const char *const words[][2] = { { "no", "yes" }, { "false", "true" }, { "off", "on" }, { "0", "1" } };

    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        for (int value = 0; value < 2; value++)
            if (strcasecmp(text, words[i][value]) == 0) {
                *(bool *)field = value;
                return 0;
            }
    return fail(error, -EINVAL, "\"%s\" is neither yes nor no", text);
}

static int parse_count(const Setting *setting, const char *text, void *field, char **error) {
    int64_t count;
    if (parse_integer(text, &count) < 0 || count < setting->min || count > setting->max)
        return fail(error, -EINVAL, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text, setting->min,
                    setting->max);
    *(int64_t *)field = count;
    return 0;
}

static char *exact_duration(Usec duration) {
    static const struct {
        const char *name;
        Usec size;
    } units[] = { { "d", DAY }, { "h", HOUR }, { "m", MINUTE }, { "s", SECOND }, { "ms", MSEC }, { "us", 1 } };

    if (duration == 0 || duration == NEVER)
        return xstrdup(duration == 0 ? "0" : "");

    Buffer out = { 0 };
    ARRAY_FOREACH(unit, units, ELEMENTSOF(units)) {
        if (duration >= unit->size)
            buffer_printf(&out, "%" PRId64 "%s", duration / unit->size, unit->name);
        duration %= unit->size;
    }
    return buffer_take(&out);
}

static int parse_duration(const Setting *setting, const char *text, void *field, char **error) {
    Usec duration = NEVER;
    bool off = setting->type == VALUE_DELAY && (!*text || strcasecmp(text, "off") == 0);
    int r = off ? 0 : duration_parse(text, &duration, error);
    if (r < 0)
        return r;
    if (duration < setting->min)
        return fail(error, -ERANGE, "\"%s\" is shorter than %s", text, format_duration(setting->min).text);
    *(Usec *)field = duration;
    return 0;
}

static int parse_rate(UNUSED const Setting *setting, const char *text, void *field, char **error) {
    CLEANUP_FREE char *count = xstrdup(text);
    char *window = strchr(count, '/');
    Rate rate = { 0 };

    if (window)
        *window++ = '\0';
    if (!streq(text, "0") &&
        (!window || parse_integer(text_trim(count), &rate.count) < 0 || rate.count < 0 || rate.count > INT32_MAX ||
         duration_parse(text_trim(window), &rate.window, NULL) < 0 || rate.window == 0))
        return fail(error, -EINVAL, "\"%s\" is not a rate; write one such as 10/1h, or 0 for no limit", text);
    /* This reads as "none", and would mean the opposite. */
    if (window && rate.count == 0)
        return fail(error, -EINVAL, "\"%s\" is unclear; write 0 for no limit, or DryRun=yes for no action", text);
    *(Rate *)field = rate;
    return 0;
}

static int parse_share(UNUSED const Setting *setting, const char *text, void *field, char **error) {
    Share share = { .percent = endswith(text, "%") };
    CLEANUP_FREE char *number = xstrndup(text, strlen(text) - share.percent);

    if (parse_integer(text_trim(number), &share.value) < 0 || share.value < 0 ||
        share.value > (share.percent ? 100 : INT32_MAX))
        return fail(error, -EINVAL, "\"%s\" is neither a count nor a whole percentage from 0%% to 100%%", text);
    *(Share *)field = share;
    return 0;
}

static char **choices_in(const Setting *setting, Mask mask) {
    char **names = NULL;
    for (unsigned value = 0; value < MASK_BITS; value++)
        if ((mask & BIT(value)) && setting->name(value))
            strv_add(&names, setting->name(value));
    return names;
}

static int find_choice(const Setting *setting, const char *word, char **error) {
    Mask choices = setting->choices ? setting->choices : ALL_BITS;
    for (unsigned value = 0; value < MASK_BITS; value++)
        if ((choices & BIT(value)) && setting->name(value) && same_word(word, setting->name(value)))
            return (int)value;

    CLEANUP_STRV char **names = choices_in(setting, choices);
    CLEANUP_FREE char *advice = spelling_advice(word, names);
    return fail(error, -EINVAL, "\"%s\" is not known; %s", word, advice);
}

static int parse_choice(const Setting *setting, const char *text, void *field, char **error) {
    int value = find_choice(setting, text, error);
    if (value < 0)
        return value;
    *(unsigned *)field = (unsigned)value;
    return 0;
}

static int split(const Setting *setting, const char *text, char ***ret, char **error) {
    int r = ini_split_list(text, setting->type == VALUE_COMMAND ? BLANKS : LIST_SEPARATORS, ret, error);
    if (r == 0 && !*ret && setting->not_empty)
        return fail(error, -EINVAL, "the list must not be empty; leave the key out for the default");
    return r;
}

static int parse_mask(const Setting *setting, const char *text, void *field, char **error) {
    CLEANUP_STRV char **words = NULL;
    int r = split(setting, text, &words, error);
    if (r < 0)
        return r;

    Mask mask = 0;
    STRV_FOREACH(word, words) {
        int value = find_choice(setting, *word, error);
        if (value < 0)
            return value;
        mask |= BIT(value);
    }
    *(Mask *)field = mask;
    return 0;
}

/* A guard that exists, but that this rule cannot lift, gets its own error instead of a spelling hint. */
static int parse_guards(const Setting *setting, const char *text, void *field, char **error) {
    const Setting any_guard = { .name = setting->name };
    Mask mask = 0;

    if (parse_mask(&any_guard, text, &mask, NULL) < 0)
        return parse_mask(setting, text, field, error);
    for (Guard guard = GUARD_NONE + 1; guard < GUARD_COUNT; guard++) {
        if (!(mask & ~setting->choices & BIT(guard)))
            continue;
        CLEANUP_FREE char *own = value_format(setting, &setting->choices);
        return fail(error, -EINVAL, "\"%s\" %s; this rule can lift: %s", guard_name(guard),
                    guard_liftable(guard) ? "guards another rule" : "can never be lifted", own);
    }
    *(Mask *)field = mask;
    return 0;
}

static int parse_string(const Setting *setting, const char *text, void *field, char **error) {
    if (!*text && setting->not_empty)
        return fail(error, -EINVAL, "the value must not be empty; leave the key out for the default");
    int r = *text && setting->form ? setting->form(text, error) : 0;
    if (r < 0)
        return r;
    text_set(field, *text ? text : NULL);
    return 0;
}

static int parse_list(const Setting *setting, const char *text, void *field, char **error) {
    CLEANUP_STRV char **words = NULL, **list = NULL;
    int r = split(setting, text, &words, error);
    if (r < 0)
        return r;

    STRV_FOREACH(word, words) {
        r = setting->form(*word, error);
        if (r < 0)
            return r;
        strv_add_new(&list, *word);
    }
    value_clear(setting, field);
    *(char ***)field = MOVE(list);
    return 0;
}

static int parse_command(const Setting *setting, const char *text, void *field, char **error) {
    CLEANUP_STRV char **words = NULL;
    int r = split(setting, text, &words, error);
    if (r < 0)
        return r;
    if (words && strchr(*words, '/') && **words != '/')
        return fail(error, -EINVAL, "the program must be an absolute path, or a name that is found in PATH");
    STRV_FOREACH(word, words)
        if (word_in(*word, "| || && & > >> <"))
            return fail(error, -EINVAL,
                        "it runs without a shell, so %s means nothing. Put that into a script, or "
                        "quote the whole command that ssh is to run",
                        *word);
    value_clear(setting, field);
    *(char ***)field = MOVE(words);
    return 0;
}

static int parse_selector(const Setting *setting, const char *text, void *field, char **error) {
    CLEANUP(selector_freep) Selector *selector = NULL;
    int r = consists_of(text, WHITESPACE) ? 0 : selector_parse(text, &selector, error);
    if (r < 0)
        return r;
    const char *key = selector ? selector_contradiction(selector) : NULL;
    if (key)
        return fail(error, -EINVAL,
                    "\"%s\" can match nothing: a comma means \"and\", and no value of the label %s fits all of it. For "
                    "\"or\", write %s in (a,b)",
                    text, key, key);
    value_clear(setting, field);
    *(Selector **)field = MOVE(selector);
    return 0;
}

static int parse_regex(const Setting *setting, const char *text, void *field, char **error) {
    Regex *regex = NULL;
    int r = *text ? regex_compile(text, &regex, error) : 0;
    if (r < 0)
        return r;
    value_clear(setting, field);
    *(Regex **)field = regex;
    return 0;
}

int value_parse(const Setting *setting, const char *text, void *field, char **error) {
    static int (*const parsers[])(const Setting *, const char *, void *, char **) = {
        [VALUE_BOOL] = parse_bool,       [VALUE_COUNT] = parse_count,       [VALUE_DURATION] = parse_duration,
        [VALUE_DELAY] = parse_duration,  [VALUE_RATE] = parse_rate,         [VALUE_SHARE] = parse_share,
        [VALUE_CHOICE] = parse_choice,   [VALUE_MASK] = parse_mask,         [VALUE_GUARDS] = parse_guards,
        [VALUE_STRING] = parse_string,   [VALUE_PATH] = parse_string,       [VALUE_PROGRAM] = parse_string,
        [VALUE_LIST] = parse_list,       [VALUE_SELECTOR] = parse_selector, [VALUE_REGEX] = parse_regex,
        [VALUE_COMMAND] = parse_command,
    };
    return parsers[setting->type](setting, text, field, error);
}

char *value_format(const Setting *setting, const void *field) {
    const Rate *rate = field;
    const Share *share = field;

    switch (setting->type) {
    case VALUE_BOOL:
        return xstrdup(*(const bool *)field ? "yes" : "no");
    case VALUE_COUNT:
        return xasprintf("%" PRId64, *(const int64_t *)field);
    case VALUE_DURATION:
    case VALUE_DELAY:
        if (*(const Usec *)field == NEVER && !isempty(setting->preset))
            return xstrdup("off");
        return exact_duration(*(const Usec *)field);
    case VALUE_RATE: {
        CLEANUP_FREE char *window = exact_duration(rate->window);
        return rate->count == 0 ? xstrdup("0") : xasprintf("%" PRId64 "/%s", rate->count, window);
    }
    case VALUE_SHARE:
        return xasprintf("%" PRId64 "%s", share->value, share->percent ? "%" : "");
    case VALUE_CHOICE:
        return xstrdup(setting->name(*(const unsigned *)field));
    case VALUE_MASK:
    case VALUE_GUARDS: {
        CLEANUP_STRV char **names = choices_in(setting, *(const Mask *)field);
        return strv_join(names, " ");
    }
    case VALUE_LIST:
    case VALUE_COMMAND:
        return ini_join_list(*(char **const *)field);
    case VALUE_SELECTOR:
        return xstrdup(selector_text(*(Selector *const *)field));
    case VALUE_REGEX:
        return xstrdup(regex_text(*(Regex *const *)field));
    default:
        return xstrdup(or_else(*(char *const *)field, ""));
    }
}

void value_clear(const Setting *setting, void *field) {
    if (setting->type == VALUE_STRING || setting->type == VALUE_PATH || setting->type == VALUE_PROGRAM)
        freep(field);
    else if (setting->type == VALUE_LIST || setting->type == VALUE_COMMAND)
        strv_freep(field);
    else if (setting->type == VALUE_SELECTOR)
        selector_freep(field);
    else if (setting->type == VALUE_REGEX)
        regex_freep(field);
}
