#include "kube/kubeconfig_entry.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "http/pem.h"

static char *file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return xstrdup("absent");
    if (!S_ISREG(status.st_mode))
        return xstrdup("read once");
    return xasprintf("%ju %jd %jd.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                     (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

void kubeconfig_depend(Kubeconfig *config, const char *path) {
    CLEANUP_FREE char *stamp = file_stamp(path);
    strv_add(&config->files, path);
    strv_add(&config->stamps, stamp);
}

bool kubeconfig_outdated(const Kubeconfig *config) {
    for (size_t i = 0; i < strv_length(config->files); i++) {
        CLEANUP_FREE char *stamp = file_stamp(config->files[i]);
        if (!streq(stamp, config->stamps[i]))
            return true;
    }
    return false;
}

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
    char *pem = data && !name ? base64_decode(data) : NULL;

    if (name && data)
        entry_fail(entry, key, "%s and %s are both set; keep one", key, data_key);
    else if (streq(data, "DATA+OMITTED") || streq(data, "REDACTED"))
        entry_fail(entry, data_key, "%s is only a placeholder; save the file with kubectl config view --raw", data_key);
    else if (data && strstr(data, "-----"))
        entry_fail(entry, data_key,
                   "%s is not the base64 of PEM text, but that text itself; encode it, or if it is tagged !!binary, "
                   "remove the tag",
                   data_key);
    else if (data && !pem)
        entry_fail(entry, data_key, "%s is not the base64 of PEM text", data_key);
    else if (name && (strstr(name, "-----BEGIN") || startswith(name, "LS0tLS1"))) /* an error would quote the key */
        entry_fail(entry, key, "%s takes the name of a file; for the content itself use %s", key, data_key);
    else if (name) {
        CLEANUP_FREE char *path = path_beside(entry->file, name), *error = NULL;
        kubeconfig_depend(entry->config, path);
        explain_denial(pem_read(path, &pem, &error), path, &error);
        if (error)
            entry_fail(entry, key, "%s: %s", key, error);
    }
    return pem ? pem_unindent(pem) : NULL;
}
