#include "base/secret.h"

#include <ctype.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"

#define WORD_FILE_LIMIT ((size_t)1 << 20)
#define PASSWORD_FILE_LIMIT ((size_t)64 << 10)

static bool is_quoted(const char *text) {
    size_t length = strlen(text);
    return length > 2 && strchr("\"'", *text) && text[length - 1] == *text;
}

/* What comes with a copy from a web page: no-break spaces, and from U+2000 on, curly quotes and invisible marks. */
static bool has_typography(const char *text) {
    return strstr(text, "\u00a0") || strstr(text, "\xe2\x80");
}

char *secret_trim(const char *text) {
    CLEANUP_FREE char *copy = xstrdup(text);
    const char *trimmed = text_trim(copy);
    for (const char *at = trimmed; *at; at++)
        if (iscntrl((unsigned char)*at))
            return NULL;
    return xstrdup(or_else(trimmed, NULL));
}

int secret_read_word(const char *path, const char *what, char **ret, char **error) {
    CLEANUP_FREE char *text = NULL, *word = NULL;
    int r = file_read_text(path, WORD_FILE_LIMIT, &text, error);
    if (r < 0)
        return r;

    /* A # starts a comment, unless it starts the file's only word. */
    char *rest = text_trim(text);
    bool alone = !strpbrk(rest, WHITESPACE);
    size_t count = 0;
    for (char *line; (line = strsep(&rest, "\n"));)
        for (char *each; (each = strsep(&line, " \t")) && (alone || *each != '#');)
            if (*each && count++ == 0)
                word = secret_trim(each);
    if (count != 1)
        return fail(error, -EINVAL, "%s must hold one %s and nothing else", path, what);
    if (!word || has_typography(word))
        return fail(error, -EINVAL, "%s: the %s has a typographic quote or an invisible character", path, what);
    *ret = is_quoted(word) ? xstrndup(word + 1, strlen(word) - 2) : MOVE(word);
    return 0;
}

int secret_read_password(const char *path, char **ret, char **error) {
    CLEANUP_FREE char *text = NULL;
    int r = file_read_text(path, PASSWORD_FILE_LIMIT, &text, error);
    if (r < 0)
        return r;

    CLEANUP_STRV char **lines = strv_split(text, "\n");
    if (strv_length(lines) != 1)
        return fail(error, -EINVAL, "%s must hold the password on one line, and nothing else", path);
    *ret = xstrdup(lines[0]);
    return 0;
}

char *secret_password_doubt(const char *password, const char *path) {
    const char *what = NULL;
    if (strchr(" \t", password[0]) || strchr(" \t", password[strlen(password) - 1]))
        what = "blanks at its ends";
    else if (is_quoted(password))
        what = "quotes around it";
    else if (strstr(password, " #") || strstr(password, "\t#"))
        what = "a comment after it";
    else if (has_typography(password))
        what = "a typographic quote or an invisible character";
    return what ? xasprintf(". The line in %s has %s, and all of it is taken as the password", path, what) : NULL;
}
