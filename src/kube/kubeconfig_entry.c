#include "kube/kubeconfig_entry.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "kube/pem.h"

void explain_denial(int code, const char *path, char **error) {
    const struct passwd *user = code == -EACCES ? getpwuid(geteuid()) : NULL;
    if (user)
        text_setf(error, "%s. To let reapd read it: chown %s %s", *error, user->pw_name, path);
}

void entry_fail(const Entry *entry, const char *key, const char *format, ...) {
    if (*entry->error)
        return;
    CLEANUP_FREE char *cause = FORMATTED(format);

    json_object *value = key ? json_object_object_get(entry->fields, key) : NULL;
    unsigned line = yaml_line(value) ? yaml_line(value) : yaml_line(entry->fields);
    CLEANUP_FREE char *place = line ? xasprintf("%s:%u", entry->file, line) : xstrdup(entry->file);
    if (entry->type)
        text_setf(entry->error, "%s: %s \"%s\": %s", place, entry->type, entry->name, cause);
    else
        text_setf(entry->error, "%s: %s", place, cause);
}

static bool is_scalar(json_object *value) {
    return value && !json_object_is_type(value, json_type_object) && !json_object_is_type(value, json_type_array);
}

const char *entry_text(const Entry *entry, const char *key) {
    json_object *value = json_object_object_get(entry->fields, key);
    if (value && !is_scalar(value))
        entry_fail(entry, key, "%s must be text", key);
    return is_scalar(value) ? or_else(json_object_get_string(value), NULL) : NULL;
}

json_object *entry_value(const Entry *entry, const char *key, json_type type) {
    json_object *value = json_object_object_get(entry->fields, key);
    if (!value || json_object_is_type(value, type))
        return value;
    const char *collection = type == json_type_array ? "a list" : "a mapping";
    entry_fail(entry, key, "%s must be %s", key, type == json_type_boolean ? "true or false" : collection);
    return NULL;
}

bool entry_flag(const Entry *entry, const char *key) {
    return json_object_get_boolean(entry_value(entry, key, json_type_boolean));
}

char **entry_list(const Entry *entry, const char *key) {
    char **list = NULL;
    json_object *array = entry_value(entry, key, json_type_array), *item;
    JSON_FOREACH(item, array)
        if (is_scalar(item))
            strv_add(&list, json_object_get_string(item));
        else
            entry_fail(entry, key, "each item of %s must be text", key);
    return list;
}

char *entry_pem(const Entry *entry, const char *key) {
    CLEANUP_FREE char *data_key = xasprintf("%s-data", key);
    const char *name = entry_text(entry, key), *data = entry_text(entry, data_key);
    if (name && data) {
        entry_fail(entry, key, "%s and %s are both set; keep one", key, data_key);
        return NULL;
    }
    if (streq(data, "DATA+OMITTED") || streq(data, "REDACTED")) {
        entry_fail(entry, data_key, "%s is only a placeholder; save the file with kubectl config view --raw", data_key);
        return NULL;
    }
    if (data) {
        bool is_pem = strstr(data, "-----");
        CLEANUP_FREE char *pem = is_pem ? NULL : base64_decode(data);
        if (is_pem)
            entry_fail(
                entry, data_key,
                "%s is not the base64 of PEM text, but that text itself; encode it, or if it is tagged !!binary, "
                "remove the tag",
                data_key);
        else if (!pem)
            entry_fail(entry, data_key, "%s is not the base64 of PEM text", data_key);
        return pem ? pem_tidy(pem) : NULL;
    }
    if (!name)
        return NULL;
    /* An error about a file would quote its name. */
    if (strstr(name, "-----BEGIN") || startswith(name, "LS0tLS1")) {
        entry_fail(entry, key, "%s takes the name of a file; for the content itself use %s", key, data_key);
        return NULL;
    }

    CLEANUP_FREE char *path = path_beside(entry->file, name);
    CLEANUP_FREE char *error = NULL;
    char *pem = NULL;
    kubeconfig_depend(entry->config, path);
    int r = pem_read(path, &pem, &error);
    explain_denial(r, path, &error);
    if (r < 0)
        entry_fail(entry, key, "%s: %s", key, error);
    return pem;
}
