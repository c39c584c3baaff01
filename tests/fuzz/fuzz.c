#include "fuzz.h"

#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "config/draft.h"
#include "kube/kubeconfig_entry.h"

const Target targets[] = {
    { "config", fuzz_config },
    { "import", fuzz_import },
    { "policy", fuzz_policy },
    { "kubeconfig", fuzz_kubeconfig },
    { "selector", fuzz_selector },
    { "duration", fuzz_duration },
    { "stream", fuzz_stream },
    { "recording", fuzz_recording },
    { "control", fuzz_control },
    { "secret", fuzz_secret },
    { 0 },
};

static Buffer input_file;
static const char *config_file;

bool target_run(const Target *target, const void *input, size_t size) {
    /* No spare capacity, so that ASan sees a read past the end. */
    CLEANUP_FREE char *copy = xcalloc(size + 1, 1);
    if (size > 0)
        memcpy(copy, input, size);
    input_file = (Buffer){ copy, size };
    config_file = NULL;
    log_setup(LOG_EMERG, LOG_FORMAT_TEXT);
    return target->run(copy, size);
}

void broken_promise(const char *file, int line, const char *condition) {
    (void)fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

int config_from_text(const char *text, Config **ret, char **error) {
    config_file = text;
    return config_load(CONFIG_PATH, ret, error);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap chooses these names. */
__typeof__(file_read_text) __wrap_file_read_text;
__typeof__(list_files) __wrap_list_files;
__typeof__(draft_add_clusters) __wrap_draft_add_clusters;
__typeof__(kubeconfig_depend) __wrap_kubeconfig_depend;

int __wrap_file_read_text(const char *path, UNUSED size_t limit, char **ret, char **error) {
    if (streq(path, INPUT_PATH))
        return text_decode(path, input_file.data, input_file.size, ret, error);
    if (streq(path, CONFIG_PATH) && config_file)
        return text_decode(path, config_file, strlen(config_file), ret, error);
    return fail(error, -ENOENT, "cannot read %s", path);
}

int __wrap_list_files(UNUSED const char *path, UNUSED const char *pattern, UNUSED char ***ret, UNUSED char **error) {
    return 0;
}

int __wrap_draft_add_clusters(UNUSED Draft *draft, UNUSED const char *directory, UNUSED char **error) {
    return 0;
}

void __wrap_kubeconfig_depend(UNUSED Kubeconfig *config, UNUSED const char *path) {
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
