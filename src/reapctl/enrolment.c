#include "reapctl/enrolment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/yaml.h"
#include "reapctl/yaml_text.h"

#define FIRST_LINE "# Written by reapctl enroll, which replaces this file when it is run again.\n"

bool enrolment_recall(const char *path, Account *ret) {
    CLEANUP_FREE char *text = NULL;
    CLEANUP_JSON json_object *documents = NULL;
    if (file_read_text(path, YAML_SIZE_LIMIT, &text, NULL) < 0 || !startswith(text, FIRST_LINE))
        return false;
    if (yaml_parse(text, path, &documents, NULL) < 0)
        return true;

    json_object *contexts = json_get_array(json_object_array_get_idx(documents, 0), "contexts");
    json_object *context = contexts ? json_get_object(json_object_array_get_idx(contexts, 0), "context") : NULL;
    const char *access = startswith(text, FIRST_LINE ACCESS_LINE);
    *ret = (Account){ atom_get(json_get_string(context, "namespace")), atom_get(json_get_string(context, "user")),
                      access ? textf("%.*s", (int)strcspn(access, "\n"), access) : NULL };
    return true;
}

static json_object *add_entry(json_object *kubeconfig, const char *type, const char *name, json_object *value) {
    json_object *list = json_set(kubeconfig, textf("%ss", type), json_new_array());
    return json_set(json_append(list, JSON_STRINGS("name", name)), type, value);
}

const char *enrolment_text(const Kubeconfig *settings, const char *context, const Account *account) {
    CLEANUP_JSON json_object *kubeconfig = JSON_STRINGS("apiVersion", "v1", "kind", "Config");
    CLEANUP_FREE char *ca = settings->ca ? base64_encode(settings->ca) : NULL;

    json_object *cluster = add_entry(kubeconfig, "cluster", context,
                                     JSON_STRINGS("server", settings->server, "certificate-authority-data", ca));
    if (settings->insecure)
        json_set_bool(cluster, "insecure-skip-tls-verify", true);
    if (settings->tls_server_name)
        json_set_string(cluster, "tls-server-name", settings->tls_server_name);
    if (settings->proxy)
        json_set_string(cluster, "proxy-url", settings->proxy);

    add_entry(kubeconfig, "user", account->name, JSON_STRINGS("token", settings->token));
    add_entry(kubeconfig, "context", context,
              JSON_STRINGS("cluster", context, "user", account->name, "namespace", account->namespace));
    json_set_string(kubeconfig, "current-context", context);

    CLEANUP_FREE char *text = yaml_text(kubeconfig);
    return textf(FIRST_LINE ACCESS_LINE "%s\n%s", account->access, text);
}

void enrolment_prepare(const char *path) {
    CLEANUP_FREE char *directory = xstrndup(path, (size_t)MAX(strrchr(path, '/') - path, 1));
    int r = make_parents(path);
    if (r >= 0 && access(directory, W_OK | X_OK) < 0)
        r = -errno;
    if (r < 0)
        die(EXIT_FAILURE, "cannot write to %s: %s%s", directory, strerror(-r), geteuid() ? "; try sudo" : "");
}

bool enrolment_is_written(const char *text, const char *path, const char *state_directory) {
    CLEANUP_FREE char *present = NULL;
    struct stat file, owner;
    if (geteuid() != 0 || stat(state_directory, &owner) < 0)
        owner.st_uid = geteuid();
    return stat(path, &file) == 0 && (file.st_mode & 0777) == 0600 && file.st_uid == owner.st_uid &&
           file_read_text(path, YAML_SIZE_LIMIT, &present, NULL) >= 0 && streq(text, present);
}

int enrolment_stage(const char *text, char *staged, const char *state_directory) {
    CLEANUP_CLOSE int fd = mkostemp(staged, O_CLOEXEC);
    /* Through the descriptor, since the directory's owner could put something else under the name. */
    struct stat owner;
    if (fd < 0 || (geteuid() == 0 && stat(state_directory, &owner) == 0 && fchown(fd, owner.st_uid, owner.st_gid) < 0))
        return -errno;
    return dprintf(fd, "%s", text) < 0 || fsync(fd) < 0 ? -errno : 0;
}

int enrolment_commit(const char *staged, const char *path) {
    /* The old token may be revoked next, so the new name must be on disk. */
    CLEANUP_FREE char *parent = path_beside(path, ".");
    CLEANUP_CLOSE int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory < 0 || rename(staged, path) < 0 || fsync(directory) < 0 ? -errno : 0;
}
