#include "config/form.h"

#include <errno.h>

#include "base/text.h"
#include "config/spelling.h"
#include "http/http.h"

#define NAME_CHARACTERS ALPHANUMERIC "._-"
#define NAME_LIMIT 253
#define CLUSTER_NAME_LIMIT 128 /* leaves room for endings in a file name */

static int check_name(const char *text, size_t limit, char **error) {
    if (strlen(text) > limit)
        return fail(error, -EINVAL, "a name may have at most %zu characters", limit);
    if (strspn(text, ALPHANUMERIC) == 0 || !consists_of(text, NAME_CHARACTERS))
        return fail(error, -EINVAL,
                    "a name must start with a letter or digit, and hold only those, \".\", \"_\" and \"-\"");
    return 0;
}

int form_name(const char *text, char **error) {
    return check_name(text, NAME_LIMIT, error);
}

int form_cluster_name(const char *text, char **error) {
    return check_name(text, CLUSTER_NAME_LIMIT, error);
}

int form_pattern(const char *text, char **error) {
    if (strlen(text) > NAME_LIMIT || strchr("!^-", *text) || !consists_of(text, NAME_CHARACTERS "*?[]!^"))
        return fail(error, -EINVAL, "\"%.*s\" is neither a name nor a glob such as rack4-*", NAME_LIMIT, text);
    return 0;
}

int form_namespace(const char *text, char **error) {
    if (!valid_dns_label(text))
        return fail(error, -EINVAL,
                    "\"%s\" cannot be a namespace: those have up to 63 lower-case letters, digits and "
                    "inner dashes",
                    text);
    return 0;
}

int form_identifier(const char *text, char **error) {
    if (!consists_of(text, NAME_CHARACTERS))
        return fail(error, -EINVAL, "\"%s\" is not a single word", text);
    return 0;
}

int form_key(const char *text, char **error) {
    if (!valid_label_key(text))
        return fail(error, -EINVAL, "\"%s\" is not a key such as example.com/name", text);
    return 0;
}

int form_annotation(const char *text, char **error) {
    CLEANUP_FREE char *key = xstrndup(text, strcspn(text, "="));
    if (!strchr(text, '='))
        return fail(error, -EINVAL, "\"%s\" has no value; write %s=true, or whichever value protects", text, text);
    return form_key(key, error);
}

int form_label(const char *text, char **error) {
    const char *equals = strchr(text, '=');
    if (equals && !valid_label_value(equals + 1))
        return fail(error, -EINVAL, "\"%s\" has a value that no label can have", text);
    return form_annotation(text, error);
}

int form_condition(const char *text, char **error) {
    const char *equals = strchr(text, '=');
    CLEANUP_FREE char *type = xstrndup(text, strcspn(text, "="));
    if (!equals || !valid_label_key(type) || !word_in(equals + 1, "True False Unknown"))
        return fail(error, -EINVAL, "\"%s\" is not a condition and its status, such as KernelDeadlock=True", text);
    if (streq(type, "Ready") && !streq(equals + 1, "False"))
        return fail(error, -EINVAL, "\"%s\" is no sickness; for a node whose kubelet is silent, set SilentFor", text);
    return 0;
}

int form_address(const char *text, char **error) {
    const char *colon = strrchr(text, ':');
    int64_t port;

    if (colon && consists_of(colon + 1, DIGITS) && parse_integer(colon + 1, &port) == 0 && port <= UINT16_MAX) {
        const char *host_end = text + strspn(text, NAME_CHARACTERS);
        if (*text == '[') {
            host_end = text + 1 + strspn(text + 1, NAME_CHARACTERS ":%");
            host_end = *host_end == ']' ? host_end + 1 : NULL;
        }
        if (host_end == colon)
            return 0;
    }
    return fail(error, -EINVAL, "\"%s\" is not an address such as 127.0.0.1:9641, [::1]:9641 or :9641", text);
}

int form_url(const char *text, char **error) {
    CLEANUP_FREE char *origin = http_origin(text);
    const char *host = or_else(startswith(text, "https://"), startswith(text, "http://"));

    if (isempty(host) || *host == '/' || strpbrk(text, WHITESPACE) || !origin)
        return fail(error, -EINVAL, "expected a URL that starts with https:// or http://");
    return 0;
}

int form_base_url(const char *text, char **error) {
    /* These URLs are shown in messages. */
    if (strchr(text, '@'))
        return fail(error, -EINVAL, "the URL must not hold a user or password; credentials belong in their own files");
    if (strpbrk(text, "?#"))
        return fail(error, -EINVAL, "the URL must not have a query or fragment, since paths are added to it");
    return form_url(text, error);
}

int form_user(const char *text, char **error) {
    if (strchr(text, ':'))
        return fail(error, -EINVAL, "a user name cannot hold a colon; the password belongs in PrometheusPasswordFile");
    return 0;
}

/* They go between a query's braces, and must not be able to leave them. */
int form_matchers(const char *text, char **error) {
    CLEANUP(regex_freep) Regex *matchers = NULL;
    int r = regex_compile("^(\\s*[a-zA-Z_]\\w*\\s*(=~|!~|!=|=)\\s*(\"([^\"\\\\]|\\\\.)*+\"|'([^'\\\\]|\\\\.)*+')\\s*"
                          "(,(?=\\s*\\S)|$))+$",
                          &matchers, error);
    if (r == 0 && regex_match(matchers, text) != 1)
        return fail(error, -EINVAL, "expected label matchers without braces, such as cluster=\"prod\",env!=\"test\"");
    return r;
}

int form_program(const char *text, char **error) {
    const char *slash = strrchr(text, '/');
    if (strpbrk(slash ? slash : text, WHITESPACE) || strstr(text, " -"))
        return fail(error, -EINVAL, "expected a program without arguments; those belong in Options");
    const char *name = slash ? slash + 1 : text;
    if (streq(name, "fence_vmware"))
        return fail(error, -EINVAL,
                    "fence_vmware shows its password on a command line; use fence_vmware_rest or fence_vmware_soap");
    if (streq(name, "fence_zvmip"))
        return fail(
            error, -EINVAL,
            "fence_zvmip reports a machine that it cannot find as off; use another agent, or reapctl confirm-off");
    return 0;
}

int form_fence_option(const char *text, char **error) {
    size_t length = strspn(text, ALPHANUMERIC "_-");
    if (length == 0 || *text == '-' || text[length] != '=')
        return fail(error, -EINVAL, "each option must be key=value; quote a value that holds a blank or a comma");

    /* The agents take each of these under an older name as well. */
    CLEANUP_FREE char *key = xstrndup(text, length);
    if (same_word(key, "password") || same_word(key, "passwd"))
        return fail(error, -EINVAL, "a password does not belong here; put it in a file and name that in PasswordFile");
    if (same_word(key, "action") || same_word(key, "option"))
        return fail(error, -EINVAL, "%s must not be set; reapd chooses the agent's action itself", key);
    if (same_word(key, "missing_as_off"))
        return fail(error, -EINVAL, "%s must not be set; it reports a machine that the agent cannot find as off", key);
    return 0;
}
