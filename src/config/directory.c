/* directory.c: which files in the drop-in and cluster directories count. */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "config/draft.h"
#include "config/form.h"

DEFINE_CLEANUP(DIR *, closedir)

#define KUBECONFIG_ENDING ".@(yaml|yml|conf|config|kubeconfig|json)"

/* The files that are passed over, as reapd.conf(5) lists them. */
static const char *const ignored[] = {
    "[.#~]*",
    "*~",
    "*.@(bak|BAK|backup|old|OLD|orig|rej|new|tmp|sw[a-p]|save|lock|disabled)",
    "*.@(bak[-._0-9]|save.[0-9]|dpkg-|ucf-)*",
    "*.@(rpmnew|rpmsave|rpmorig|pacnew|pacsave)",
    ("*" KUBECONFIG_ENDING "[-._,][0-9][0-9][0-9][0-9]*([-._:@TZ0-9])"),
    "@(*:Zone.Identifier|Thumbs.db|desktop.ini)",
    "@(*.crt|*.key|*.pem|*.token|*.md|*.example|README*)",
};

static bool is_ignored(const char *name) {
    ARRAY_FOREACH(pattern, ignored, ELEMENTSOF(ignored))
        if (pattern_matches(*pattern, name))
            return true;
    return false;
}

/* A link that leads nowhere stays in, so that reading it reports the fault. */
int list_files(const char *path, const char *pattern, char ***ret, char **error) {
    CLEANUP(closedirp) DIR *directory = opendir(path);
    CLEANUP_STRV char **files = NULL;
    end_if_out_of_memory(!directory && errno == ENOMEM);
    if (!directory && errno == ENOENT)
        return 0;

    for (const struct dirent *entry; directory && (errno = 0, entry = readdir(directory));) {
        CLEANUP_FREE char *file = xasprintf("%s%s%s", path, endswith(path, "/") ? "" : "/", entry->d_name);
        struct stat status;
        if (pattern_matches(pattern, entry->d_name) && !is_ignored(entry->d_name) &&
            (stat(file, &status) < 0 || S_ISREG(status.st_mode)))
            strv_add(&files, file);
    }
    int code = errno;
    if (code != 0)
        return fail(error, -code, "cannot read the directory %s: %s", path, strerror(code));

    strv_sort(files);
    *ret = MOVE(files);
    return 0;
}

char *cluster_file(const char *directory, const char *name) {
    /* What follows a dot could be taken for the file's ending. */
    return xasprintf("%s%s%s%s", directory, endswith(directory, "/") ? "" : "/", name,
                     strchr(name, '.') ? ".kubeconfig" : "");
}

int draft_add_clusters(Draft *draft, const char *directory, char **error) {
    CLEANUP_JSON json_object *file_of = json_new_object();
    CLEANUP_STRV char **files = NULL;
    int r = list_files(directory, "*", &files, error);
    if (r < 0)
        return r;

    STRV_FOREACH(file, files) {
        CLEANUP_FREE char *name = xstrdup(basename(*file)), *shown = text_printable(*file), *cause = NULL;
        if (strchr(name, ' ')) {
            draft_warn(draft, shown, "it is passed over, since a cluster's name has no blanks; to use it, rename it");
            continue;
        }
        if (pattern_matches("*" KUBECONFIG_ENDING, name))
            *strrchr(name, '.') = '\0';
        const char *other = json_get_string(file_of, name);
        if (form_cluster_name(name, &cause) < 0)
            r = fail(error, -EINVAL, "%s: a cluster is named after this file, and %s", shown, cause);
        else if (other)
            r = fail(error, -EEXIST, "%s: %s is also the cluster %s; remove or rename one", shown, other, name);
        if (draft_collect(draft, cause || other ? r : 0, error) < 0)
            return r;
        if (cause || other)
            continue;
        json_set_string(file_of, name, *file);

        Section *section = draft_section(draft, SECTION_CLUSTER, name, shown);
        char **kubeconfig = &section->fields.cluster.kubeconfig;
        if (!*kubeconfig)
            *kubeconfig = xstrdup(*file);
        else if (!streq(*kubeconfig, *file))
            draft_warn(draft, section_place(section, "Kubeconfig"), "Kubeconfig is used in place of %s", shown);
    }
    return 0;
}
