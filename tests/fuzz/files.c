/* The files that an operator writes. */
#include "fuzz.h"

#include "base/secret.h"
#include "config/crd.h"
#include "http/pem.h"
#include "import/import.h"
#include "kube/kubeconfig.h"

static bool names_its_line(const char *error) {
    const char *line = startswith(error, INPUT_PATH ":");
    return line && (strspn(line, DIGITS) > 0 || strstr(line, "UTF-16"));
}

bool fuzz_config(UNUSED const char *input, UNUSED size_t size) {
    CLEANUP(config_freep) Config *config = NULL, *daemon_only = NULL;
    CLEANUP_FREE char *error = NULL;

    int lenient = config_load_daemon(INPUT_PATH, &daemon_only, NULL);
    if (config_load(INPUT_PATH, &config, &error) < 0) {
        REQUIRE(names_its_line(error));
        return false;
    }
    /* reapctl and reapd must find each other. */
    REQUIRE(lenient == 0 && streq(daemon_only->daemon.control_socket, config->daemon.control_socket) &&
            streq(daemon_only->daemon.state_directory, config->daemon.state_directory));
    json_object_put(config_describe(config));
    return true;
}

bool fuzz_import(UNUSED const char *input, UNUSED size_t size) {
    char path[] = INPUT_PATH;
    const ImportRequest request = { .files = (char *const[]){ path, NULL }, .config_path = CONFIG_PATH };
    CLEANUP(import_result_done) ImportResult result = { 0 };
    CLEANUP(config_freep) Config *config = NULL;
    CLEANUP_FREE char *error = NULL;

    if (import_run(&request, &result, &error) < 0) {
        REQUIRE(!isempty(error));
        return false;
    }
    REQUIRE(config_from_text(result.text, &config, NULL) == 0);
    return true;
}

bool fuzz_policy(const char *input, size_t size) {
    CLEANUP_JSON json_object *object = NULL;
    CLEANUP(policy_done) Policy stored = { 0 }, strict = { 0 };
    if (json_parse(input, size, &object, NULL) < 0)
        return false;

    bool obeyed = policy_from_crd(object, &stored, NULL) == 0;
    REQUIRE(obeyed || policy_from_manifest(object, &strict, NULL) < 0);
    REQUIRE(!obeyed || (stored.crash_loop.restart_threshold > 0 && stored.crash_loop.reconcile_interval > 0));
    return obeyed;
}

bool fuzz_kubeconfig(UNUSED const char *input, UNUSED size_t size) {
    CLEANUP(kubeconfig_freep) Kubeconfig *config = NULL;
    CLEANUP_FREE char *error = NULL;

    if (kubeconfig_load(INPUT_PATH, NULL, &config, &error) < 0) {
        REQUIRE(startswith(error, INPUT_PATH ":"));
        return false;
    }
    /* These go into requests. */
    REQUIRE(!strpbrk(config->server, "\r\n") && !strpbrk(or_else(config->token, ""), "\r\n"));
    STRV_FOREACH(header, config->impersonation)
        REQUIRE(!strpbrk(*header, "\r\n"));
    return true;
}

/* A file with a key, a password or a token. It counts as accepted if it is a token. */
bool fuzz_secret(UNUSED const char *input, UNUSED size_t size) {
    CLEANUP_FREE char *pem = NULL, *password = NULL, *token = NULL, *error = NULL;

    if (pem_read(INPUT_PATH, &pem, NULL) == 0)
        (void)pem_has_certificate(pem);
    /* A password is one line of an agent's input, and a token goes into a header. */
    if (secret_read_password(INPUT_PATH, &password, NULL) == 0) {
        REQUIRE(*password && !strpbrk(password, "\r\n"));
        free(secret_password_doubt(password, INPUT_PATH));
    }
    if (secret_read_word(INPUT_PATH, "token", &token, &error) < 0) {
        REQUIRE(startswith(error, INPUT_PATH));
        return false;
    }
    REQUIRE(*token && !strpbrk(token, WHITESPACE));
    return true;
}
