#include "base/selector.h"

#include <errno.h>

#include "base/text.h"

#define NAME_LIMIT 63
#define SUBDOMAIN_LIMIT 253

typedef enum Test {
    TEST_PRESENT,
    TEST_ABSENT,
    TEST_IN,
    TEST_NOT_IN,
    TEST_GREATER,
    TEST_LESS,
} Test;

typedef struct Term {
    char *key;
    Test test;
    char **values;
    int64_t bound;
} Term;

struct Selector {
    char *text;
    Term *terms;
    size_t n_terms;
};

/* Of CHARACTERS only, with a letter or digit at each end. */
static bool is_name(const char *text, size_t length, const char *characters) {
    return length > 0 && strspn(text, characters) >= length && strchr(ALPHANUMERIC, text[0]) &&
           strchr(ALPHANUMERIC, text[length - 1]);
}

static bool is_subdomain(const char *text, size_t length) {
    for (const char *end = text + length; length <= SUBDOMAIN_LIMIT;) {
        size_t part = MIN(strcspn(text, "."), (size_t)(end - text));
        if (!is_name(text, part, LOWER_CASE DIGITS "-"))
            return false;
        if (text + part == end)
            return true;
        text += part + 1;
    }
    return false;
}

bool valid_dns_label(const char *text) {
    return strlen(text) <= NAME_LIMIT && is_name(text, strlen(text), LOWER_CASE DIGITS "-");
}

bool valid_dns_subdomain(const char *text) {
    return is_subdomain(text, strlen(text));
}

bool valid_label_value(const char *text) {
    return !*text || (strlen(text) <= NAME_LIMIT && is_name(text, strlen(text), ALPHANUMERIC "-_."));
}

bool valid_label_key(const char *text) {
    const char *slash = strchr(text, '/');
    const char *name = slash ? slash + 1 : text;
    return *name && valid_label_value(name) && (!slash || is_subdomain(text, (size_t)(slash - text)));
}

static char peek(const char **cursor) {
    *cursor += strspn(*cursor, WHITESPACE);
    return **cursor;
}

static bool take_symbol(const char **cursor, const char *symbol) {
    peek(cursor);
    const char *rest = startswith(*cursor, symbol);
    if (rest)
        *cursor = rest;
    return rest;
}

/* Empty if a symbol or the end comes next. */
static char *take_word(const char **cursor) {
    peek(cursor);
    size_t length = strcspn(*cursor, WHITESPACE "=!(),<>");
    char *word = xstrndup(*cursor, length);
    *cursor += length;
    return word;
}

static int expected(const char *what, const char *rest, char **error) {
    if (!*rest)
        return fail(error, -EINVAL, "expected %s at the end", what);
    return fail(error, -EINVAL, "expected %s before \"%s\"", what, rest);
}

static int parse_value(const char **cursor, Term *term, char **error) {
    CLEANUP_FREE char *value = take_word(cursor);
    if (!valid_label_value(value))
        return fail(error, -EINVAL, "\"%s\" cannot be a label's value", value);
    if ((term->test == TEST_GREATER || term->test == TEST_LESS) && parse_integer(value, &term->bound) < 0)
        return fail(error, -EINVAL, "< and > need a whole number");
    strv_add(&term->values, value);
    return 0;
}

static int parse_value_list(const char **cursor, Term *term, char **error) {
    if (!take_symbol(cursor, "("))
        return expected("\"(\"", *cursor, error);
    do {
        int r = parse_value(cursor, term, error);
        if (r < 0)
            return r;
    } while (take_symbol(cursor, ","));
    return take_symbol(cursor, ")") ? 0 : expected("\",\" or \")\"", *cursor, error);
}

static int parse_comparison(const char **cursor, Term *term, char **error) {
    static const struct {
        const char *symbol;
        Test test;
    } operators[] = {
        { "==", TEST_IN }, { "=", TEST_IN }, { "!=", TEST_NOT_IN }, { ">", TEST_GREATER }, { "<", TEST_LESS },
    };

    for (size_t i = 0; i < ELEMENTSOF(operators); i++)
        if (take_symbol(cursor, operators[i].symbol)) {
            term->test = operators[i].test;
            return parse_value(cursor, term, error);
        }

    const char *start = *cursor;
    CLEANUP_FREE char *word = take_word(cursor);
    if (!streq(word, "in") && !streq(word, "notin"))
        return expected("=, !=, in, notin or a comma", start, error);
    term->test = streq(word, "in") ? TEST_IN : TEST_NOT_IN;
    return parse_value_list(cursor, term, error);
}

static int parse_term(const char **cursor, Term *term, char **error) {
    term->test = take_symbol(cursor, "!") ? TEST_ABSENT : TEST_PRESENT;
    term->key = take_word(cursor);
    if (!*term->key)
        return expected("a label's key", *cursor, error);
    if (!valid_label_key(term->key))
        return fail(error, -EINVAL, "\"%s\" cannot be a label's key", term->key);

    if (term->test == TEST_ABSENT || peek(cursor) == ',' || !peek(cursor))
        return 0;
    return parse_comparison(cursor, term, error);
}

static int parse_terms(const char *cursor, Selector *selector, char **error) {
    if (!peek(&cursor))
        return 0;
    do {
        int r = parse_term(&cursor, APPEND(selector->terms, selector->n_terms), error);
        if (r < 0)
            return r;
    } while (take_symbol(&cursor, ","));
    return peek(&cursor) ? expected("a comma", cursor, error) : 0;
}

int selector_parse(const char *text, Selector **ret, char **error) {
    CLEANUP(selector_freep) Selector *selector = NEW(Selector);
    CLEANUP_FREE char *cause = NULL;

    selector->text = xstrdup(or_else(text, ""));
    int r = parse_terms(selector->text, selector, &cause);
    if (r < 0)
        return fail(error, r, "\"%s\" is not a label selector: %s", selector->text, cause);
    *ret = MOVE(selector);
    return 0;
}

static bool term_matches(const Term *term, const char *value) {
    int64_t number;

    switch (term->test) {
    case TEST_PRESENT:
        return value;
    case TEST_ABSENT:
        return !value;
    case TEST_IN:
        return strv_contains(term->values, value);
    case TEST_NOT_IN:
        return !strv_contains(term->values, value);
    case TEST_GREATER:
        return parse_integer(value, &number) == 0 && number > term->bound;
    case TEST_LESS:
        return parse_integer(value, &number) == 0 && number < term->bound;
    }
    return false;
}

bool selector_matches(const Selector *selector, Labels labels) {
    ARRAY_FOREACH(term, selector->terms, selector->n_terms)
        if (!term_matches(term, labels_get(labels, term->key)))
            return false;
    return true;
}

static bool admits(const Selector *selector, const char *key, const char *value) {
    ARRAY_FOREACH(term, selector->terms, selector->n_terms)
        if (streq(term->key, key) && !term_matches(term, value))
            return false;
    return true;
}

static bool can_match(const Selector *selector, const char *key) {
    int64_t above = -1, below = INT64_MAX; /* a label's value has no sign */
    bool absent = false;

    ARRAY_FOREACH(term, selector->terms, selector->n_terms) {
        if (!streq(term->key, key))
            continue;
        if (term->test == TEST_IN) {
            STRV_FOREACH(value, term->values)
                if (admits(selector, key, *value))
                    return true;
            return false;
        }
        absent |= term->test == TEST_ABSENT;
        above = term->test == TEST_GREATER ? MAX(above, term->bound) : above;
        below = term->test == TEST_LESS ? MIN(below, term->bound) : below;
    }
    return absent ? admits(selector, key, NULL) : above < below - 1;
}

const char *selector_contradiction(const Selector *selector) {
    ARRAY_FOREACH(term, selector->terms, selector->n_terms)
        if (!can_match(selector, term->key))
            return term->key;
    return NULL;
}

const char *selector_text(const Selector *selector) {
    return selector ? selector->text : "";
}

void selector_free(Selector *selector) {
    if (!selector)
        return;
    ARRAY_FOREACH(term, selector->terms, selector->n_terms) {
        free(term->key);
        strv_free(term->values);
    }
    free(selector->terms);
    free(selector->text);
    free(selector);
}
