/* The user entry of a kubeconfig: credentials, exec plugins and impersonation. */
#include "base/base64.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "http/pem.h"
#include "kube/kubeconfig_entry.h"

#define EXEC_GROUP "client.authentication.k8s.io"

static void read_certificate(const Entry *user) {
    Kubeconfig *config = user->config;
    config->certificate = entry_pem(user, "client-certificate");
    if (!config->certificate)
        return;
    config->key = entry_pem(user, "client-key");

    CLEANUP(client_certificate_done) ClientCertificate parsed = { 0 };
    CLEANUP_FREE char *error = NULL;
    if (!config->key)
        entry_fail(user, NULL, "the client certificate needs client-key or client-key-data");
    else if (client_certificate_parse(&parsed, config->certificate, config->key, &error) < 0)
        entry_fail(user, NULL, "%s", error);
    config->expiry = parsed.expiry;
}

/* The exp claim if TOKEN is a JWT that has one; else NEVER. Nothing is verified. */
static Usec token_expiry(const char *token) {
    CLEANUP_STRV char **parts = strv_split(token, ".");
    CLEANUP_FREE char *text = strv_length(parts) == 3 ? base64_decode(parts[1]) : NULL;
    CLEANUP_JSON json_object *claims = NULL;
    if (!text || json_parse(text, strlen(text), &claims, NULL) < 0)
        return NEVER;
    int64_t seconds = json_get_integer(claims, "exp", 0);
    return seconds > 0 && seconds < NEVER / SECOND ? seconds * SECOND : NEVER;
}

static void read_secrets(const Entry *user) {
    Kubeconfig *config = user->config;
    const char *token = entry_text(user, "token"), *token_file = entry_text(user, "tokenFile");
    if (streq(token, "REDACTED"))
        entry_fail(user, "token", "token is only a placeholder; save the file with kubectl config view --raw");
    if (token) {
        config->token = secret_trim(token);
        if (!config->token)
            entry_fail(user, "token", "token is blank, or holds a line break or control character");
        else if (!token_file)
            config->expiry = MIN(config->expiry, token_expiry(config->token));
    }
    if (token_file)
        config->token_file = path_beside(user->file, token_file);

    const char *name = entry_text(user, "username"), *password = entry_text(user, "password");
    if (!name && !password)
        return;
    if (token || token_file)
        entry_fail(user, "username", "a token and a username or password are both set; keep one");
    CLEANUP_FREE char *pair = xasprintf("%s:%s", or_else(name, ""), or_else(password, ""));
    config->basic = base64_encode(pair);
}

/* libcurl would drop a header with a blank value, and reapd would then act with the wrong rights. */
static void impersonate(const Entry *user, const char *key, const char *header, const char *value) {
    CLEANUP_FREE char *clean = secret_trim(value);
    if (!clean) {
        entry_fail(user, key, "a value of %s is blank, or holds a control character", key);
        return;
    }
    strv_addf(&user->config->impersonation, "Impersonate-%s: %s", header, clean);
}

static void read_extras(const Entry *user) {
    Entry extras = *user;
    extras.fields = entry_value(user, "as-user-extra", json_type_object);
    if (!extras.fields)
        return;
    json_object_iter member;
    json_object_object_foreachC(extras.fields, member) {
        CLEANUP_FREE char *encoded = text_url_encode(member.key);
        CLEANUP_FREE char *header = xasprintf("Extra-%s", encoded);
        CLEANUP_STRV char **values = entry_list(&extras, member.key);
        STRV_FOREACH(value, values)
            impersonate(user, "as-user-extra", header, *value);
    }
}

static void read_impersonation(const Entry *user) {
    const char *name = entry_text(user, "as"), *uid = entry_text(user, "as-uid");
    if (name)
        impersonate(user, "as", "User", name);
    if (uid)
        impersonate(user, "as-uid", "Uid", uid);
    CLEANUP_STRV char **groups = entry_list(user, "as-groups");
    STRV_FOREACH(group, groups)
        impersonate(user, "as-groups", "Group", *group);
    read_extras(user);
    if (!name && user->config->impersonation)
        entry_fail(user, NULL, "as-uid, as-groups and as-user-extra need as");
}

static void describe_cluster(json_object *into, const Entry *cluster) {
    const Kubeconfig *config = cluster->config;
    json_set_string(into, "server", entry_text(cluster, "server"));
    if (config->tls_server_name)
        json_set_string(into, "tls-server-name", config->tls_server_name);
    if (config->insecure)
        json_set_bool(into, "insecure-skip-tls-verify", true);
    if (config->ca) {
        CLEANUP_FREE char *data = base64_encode(config->ca);
        json_set_string(into, "certificate-authority-data", data);
    }
    if (config->proxy)
        json_set_string(into, "proxy-url", config->proxy);
    if (entry_flag(cluster, "disable-compression"))
        json_set_bool(into, "disable-compression", true);

    json_object *extensions = json_get_array(cluster->fields, "extensions"), *extension, *settings = NULL;
    JSON_FOREACH(extension, extensions)
        if (streq(json_get_string(extension, "name"), EXEC_GROUP "/exec"))
            settings = json_object_object_get(extension, "extension");
    json_set(into, "config", json_object_get(settings));
}

static void read_exec_environment(const Entry *exec, const Entry *cluster) {
    ExecPlugin *plugin = &exec->config->exec;
    json_object *variables = entry_value(exec, "env", json_type_array);
    Entry variable = *exec;
    for (size_t i = 0; i < json_length(variables); i++) {
        variable.fields = json_object_array_get_idx(variables, i);
        const char *name = entry_text(&variable, "name");
        if (!name) {
            entry_fail(exec, "env", "each item of env needs a name");
            return;
        }
        CLEANUP_FREE char *assignment = xasprintf("%s=%s", name, or_else(entry_text(&variable, "value"), ""));
        strv_add(&plugin->environment, assignment);
    }

    CLEANUP_JSON json_object *info = json_new_object();
    json_set_string(info, "kind", "ExecCredential");
    json_set_string(info, "apiVersion", plugin->api_version);
    json_object *spec = json_set(info, "spec", json_new_object());
    if (entry_flag(exec, "provideClusterInfo"))
        describe_cluster(json_set(spec, "cluster", json_new_object()), cluster);
    json_set_bool(spec, "interactive", false);
    strv_addf(&plugin->environment, "KUBERNETES_EXEC_INFO=%s", json_text(info));
}

static void read_exec(const Entry *exec, const Entry *cluster) {
    ExecPlugin *plugin = &exec->config->exec;
    const char *version = entry_text(exec, "apiVersion");
    if (!streq(version, EXEC_GROUP "/v1") && !streq(version, EXEC_GROUP "/v1beta1"))
        entry_fail(exec, "apiVersion", "exec apiVersion \"%s\" is not supported; use " EXEC_GROUP "/v1 or v1beta1",
                   or_else(version, ""));
    const char *mode = or_else(entry_text(exec, "interactiveMode"), "IfAvailable");
    if (!streq(mode, "Never") && !streq(mode, "IfAvailable"))
        entry_fail(exec, "interactiveMode",
                   "exec interactiveMode \"%s\" is not supported, as there is no terminal; use Never or IfAvailable",
                   mode);
    const char *command = entry_text(exec, "command");
    if (!command) {
        entry_fail(exec, NULL, "exec needs a command");
        return;
    }

    CLEANUP_FREE char *path = strchr(command, '/') ? path_beside(exec->file, command) : xstrdup(command);
    CLEANUP_STRV char **arguments = entry_list(exec, "args");
    strv_add(&plugin->argv, path);
    STRV_FOREACH(argument, arguments)
        strv_add(&plugin->argv, *argument);
    plugin->api_version = xstrdup(version);
    plugin->install_hint = xstrdup(entry_text(exec, "installHint"));
    read_exec_environment(exec, cluster);
}

void kubeconfig_read_user(const Entry *user, const Entry *cluster) {
    json_object *provider = entry_value(user, "auth-provider", json_type_object);
    if (provider)
        entry_fail(user, "auth-provider",
                   "auth-provider \"%s\" is not supported; use an exec plugin, or an account from reapctl enroll",
                   or_else(json_get_string(provider, "name"), ""));
    read_certificate(user);
    read_secrets(user);
    read_impersonation(user);

    const Kubeconfig *config = user->config;
    Entry exec = *user;
    exec.fields = entry_value(user, "exec", json_type_object);
    if (exec.fields && !config->certificate && !config->token && !config->token_file && !config->basic)
        read_exec(&exec, cluster);
}
