#include "reapctl/enrolment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/yaml.h"
#include "kube/pem.h"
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
    *ret = (Account){ atom_get(json_get_string(context, "namespace")), atom_get(json_get_string(context, "user")) };
    return true;
}

static json_object *add_entry(json_object *kubeconfig, const char *type, const char *name) {
    CLEANUP_FREE char *key = xasprintf("%ss", type);
    json_object *entry = json_append(json_set(kubeconfig, key, json_new_array()), json_new_object());
    json_set_string(entry, "name", name);
    return json_set(entry, type, json_new_object());
}

static char *kubeconfig_text(const Enrolment *enrolment) {
    CLEANUP_JSON json_object *kubeconfig = json_new_object();
    json_set_string(kubeconfig, "apiVersion", "v1");
    json_set_string(kubeconfig, "kind", "Config");

    json_object *cluster = add_entry(kubeconfig, "cluster", enrolment->context);
    CLEANUP_FREE char *ca = enrolment->ca ? base64_encode(enrolment->ca) : NULL;
    json_set_string(cluster, "server", enrolment->server);
    if (ca)
        json_set_string(cluster, "certificate-authority-data", ca);
    if (enrolment->insecure)
        json_set_bool(cluster, "insecure-skip-tls-verify", true);
    if (enrolment->tls_server_name)
        json_set_string(cluster, "tls-server-name", enrolment->tls_server_name);
    if (enrolment->proxy)
        json_set_string(cluster, "proxy-url", enrolment->proxy);

    json_set_string(add_entry(kubeconfig, "user", enrolment->account.name), "token", enrolment->token);
    json_object *context = add_entry(kubeconfig, "context", enrolment->context);
    json_set_string(context, "cluster", enrolment->context);
    json_set_string(context, "user", enrolment->account.name);
    json_set_string(context, "namespace", enrolment->account.namespace);
    json_set_string(kubeconfig, "current-context", enrolment->context);

    CLEANUP_FREE char *text = yaml_text(kubeconfig);
    return xasprintf(FIRST_LINE "%s", text);
}

int enrolment_prepare(const char *path, char **error) {
    CLEANUP_FREE char *directory = xstrndup(path, (size_t)MAX(strrchr(path, '/') - path, 1));
    int r = make_parents(path);
    if (r >= 0 && access(directory, W_OK | X_OK) < 0)
        r = -errno;
    return r < 0 ? fail(error, r, "cannot write to %s: %s%s", directory, strerror(-r), geteuid() ? "; try sudo" : "")
                 : 0;
}

bool enrolment_is_written(const Enrolment *enrolment, const char *path, const char *state_directory) {
    CLEANUP_FREE char *text = kubeconfig_text(enrolment), *present = NULL;
    struct stat file, owner;
    if (geteuid() != 0 || stat(state_directory, &owner) < 0)
        owner.st_uid = geteuid();
    return stat(path, &file) == 0 && (file.st_mode & 0777) == 0600 && file.st_uid == owner.st_uid &&
           file_read_text(path, YAML_SIZE_LIMIT, &present, NULL) >= 0 && streq(text, present);
}

/* Through the descriptor, since the directory's owner could put something else under the name. */
static int write_for(int fd, const char *text, const char *state_directory) {
    struct stat owner;
    if (geteuid() == 0 && stat(state_directory, &owner) == 0 && fchown(fd, owner.st_uid, owner.st_gid) < 0)
        return -errno;
    return dprintf(fd, "%s", text) < 0 || fsync(fd) < 0 ? -errno : 0;
}

int enrolment_stage(const Enrolment *enrolment, const char *path, const char *state_directory, char **ret_staged,
                    char **error) {
    CLEANUP_FREE char *text = kubeconfig_text(enrolment), *staged = path_beside(path, ".reapd-XXXXXX");
    CLEANUP_CLOSE int fd = mkostemp(staged, O_CLOEXEC);
    int r = fd < 0 ? -errno : write_for(fd, text, state_directory);
    if (r < 0 && fd >= 0)
        unlink(staged);
    if (r < 0)
        return fail(error, r, "cannot write %s: %s", path, strerror(-r));
    *ret_staged = MOVE(staged);
    return 0;
}

/* Under a name that ClusterDirectory passes over, and that no earlier copy has. */
static int keep_copy(const char *path, char **ret_backup) {
    CLEANUP_FREE char *backup = xasprintf("%s.bak", path);
    for (unsigned number = 2; link(path, backup) < 0; number++) {
        if (errno != EEXIST)
            return errno == ENOENT ? 0 : -errno;
        text_setf(&backup, "%s.bak.%u", path, number);
    }
    *ret_backup = MOVE(backup);
    return 0;
}

int enrolment_commit(const char *staged, const char *path, bool keep_old, char **ret_backup, char **error) {
    int r = keep_old ? keep_copy(path, ret_backup) : 0;
    if (r >= 0 && rename(staged, path) < 0)
        r = -errno;

    /* The old token may be revoked next. */
    CLEANUP_FREE char *parent = path_beside(path, ".");
    CLEANUP_CLOSE int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (r >= 0 && (directory < 0 || fsync(directory) < 0))
        r = -errno;
    return r < 0 ? fail(error, r, "cannot write %s: %s", path, strerror(-r)) : 0;
}
