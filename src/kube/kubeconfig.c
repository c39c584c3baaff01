#include "kube/kubeconfig.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "base/yaml.h"
#include "http/http.h"
#include "http/pem.h"
#include "kube/kubeconfig_entry.h"

/* The files being merged. The first that names a cluster, user or context owns all of it. */
typedef struct Sources {
    Entry *files;
    size_t count;
    char **paths;
    char *error;
} Sources;

static void sources_done(Sources *sources) {
    ARRAY_FOREACH(file, sources->files, sources->count)
        json_object_put(file->fields);
    free(sources->files);
    strv_free(sources->paths);
    free(sources->error);
}

static char **choose_paths(const char *explicit) {
    char **paths = NULL;
    if (explicit) {
        strv_add(&paths, explicit);
        return paths;
    }
    CLEANUP_STRV char **listed = strv_split(or_else(getenv("KUBECONFIG"), ""), ":");
    STRV_FOREACH(path, listed)
        if (access(*path, F_OK) == 0)
            strv_add(&paths, *path);
    if (!paths) {
        CLEANUP_FREE char *usual = xasprintf("%s/.kube/config", or_else(getenv("HOME"), ""));
        strv_add(&paths, strv_length(listed) > 0 ? listed[0] : usual);
    }
    return paths;
}

static void read_sources(Sources *sources, Kubeconfig *config) {
    STRV_FOREACH(path, sources->paths) {
        CLEANUP_JSON json_object *documents = NULL;
        kubeconfig_depend(config, *path);
        int r = yaml_read(*path, &documents, &sources->error);
        explain_denial(r, *path, &sources->error);
        if (r < 0)
            return;
        if (json_length(documents) == 0)
            continue;
        json_object *root = json_object_array_get_idx(documents, 0);
        const char *kind = json_get_string(root, "kind");
        if (!json_object_is_type(root, json_type_object) || !streq(or_else(kind, "Config"), "Config")) {
            text_setf(&sources->error, "%s: this is not a kubeconfig%s", *path, kind ? ": its kind is not Config" : "");
            return;
        }
        *APPEND(sources->files, sources->count) =
            (Entry){ .file = *path, .fields = json_object_get(root), .config = config, .error = &sources->error };
    }
    if (sources->count == 0)
        text_setf(&sources->error, "%s: the kubeconfig is empty", sources->paths[0]);
}

/* REFERRER is blamed if there is no such entry. The result has no fields then. */
static Entry find_entry(const Sources *sources, const char *type, const char *name, const Entry *referrer) {
    CLEANUP_FREE char *list_key = xasprintf("%ss", type);
    CLEANUP_STRV char **others = NULL;
    Entry found = { 0 };
    for (size_t i = 0; i < sources->count && !found.fields; i++) {
        json_object *list = entry_value(&sources->files[i], list_key, json_type_array), *item;
        JSON_FOREACH(item, list) {
            Entry entry = sources->files[i];
            entry.fields = item;
            const char *item_name = entry_text(&entry, "name");
            if (!streq(item_name, name)) {
                strv_add(&others, or_else(item_name, "\"\""));
                continue;
            }
            if (found.fields)
                entry_fail(&entry, "name", "a second %s is named \"%s\"", type, name);
            json_object *fields = entry_value(&entry, type, json_type_object);
            found = entry;
            found.type = type;
            found.name = name;
            found.fields = fields ? fields : item;
        }
    }
    if (!found.fields) {
        CLEANUP_FREE char *names = strv_join(others, ", ");
        entry_fail(referrer, streq(type, "context") ? "current-context" : type, "there is no %s \"%s\" (found: %s)",
                   type, name, or_else(names, "none"));
    }
    return found;
}

char *kubeconfig_server_url(const char *address) {
    char *url = strstr(address, "://") ? xstrdup(address) : xasprintf("https://%s", address);
    for (size_t length = strlen(url); length > 0 && url[length - 1] == '/'; length--)
        url[length - 1] = '\0';
    return url;
}

static void read_cluster(const Entry *cluster) {
    Kubeconfig *config = cluster->config;
    const char *server = entry_text(cluster, "server");
    config->server = kubeconfig_server_url(or_else(server, ""));
    CLEANUP_FREE char *origin = http_origin(config->server);
    if (!server)
        entry_fail(cluster, NULL, "server is not set");
    else if (!origin || strpbrk(server, "?# \t\n"))
        entry_fail(cluster, "server", "server is not a URL such as https://host:6443");

    config->ca = entry_pem(cluster, "certificate-authority");
    config->insecure = entry_flag(cluster, "insecure-skip-tls-verify");
    if (config->ca && !pem_has_certificate(config->ca))
        entry_fail(cluster, NULL, "the certificate authority holds no PEM certificate");
    if (config->ca && config->insecure)
        entry_fail(cluster, "insecure-skip-tls-verify",
                   "insecure-skip-tls-verify and a certificate authority are both set; keep one");

    config->tls_server_name = xstrdup(entry_text(cluster, "tls-server-name"));
    const char *proxy = entry_text(cluster, "proxy-url");
    if (proxy && !startswith(proxy, "http://") && !startswith(proxy, "https://") && !startswith(proxy, "socks5://"))
        entry_fail(cluster, "proxy-url", "proxy-url must start with http://, https:// or socks5://");
    config->proxy = xstrdup(proxy);
}

static void read_context(Sources *sources, const char *name) {
    const Entry *referrer = &sources->files[0];
    for (size_t i = 0; i < sources->count && isempty(name); i++) {
        referrer = &sources->files[i];
        name = entry_text(referrer, "current-context");
    }
    if (isempty(name)) {
        entry_fail(&sources->files[0], NULL, "current-context is not set; set it, or name one with Context=");
        return;
    }
    Entry context = find_entry(sources, "context", name, referrer);
    if (!context.fields)
        return;
    context.config->context = xstrdup(name);

    Entry cluster = find_entry(sources, "cluster", or_else(entry_text(&context, "cluster"), ""), &context);
    if (!cluster.fields)
        return;
    read_cluster(&cluster);

    const char *user_name = entry_text(&context, "user");
    Entry user = user_name ? find_entry(sources, "user", user_name, &context) : (Entry){ 0 };
    if (user.fields)
        kubeconfig_read_user(&user, &cluster);
}

int kubeconfig_load(const char *path, const char *context, Kubeconfig **ret, char **error) {
    CLEANUP(kubeconfig_freep) Kubeconfig *config = NEW(Kubeconfig);
    config->expiry = NEVER;
    CLEANUP(sources_done) Sources sources = { .paths = choose_paths(path) };
    read_sources(&sources, config);
    if (!sources.error && sources.files)
        read_context(&sources, context);
    if (sources.error)
        return fail(error, -EINVAL, "%s", sources.error);
    *ret = MOVE(config);
    return 0;
}

void kubeconfig_free(Kubeconfig *config) {
    if (!config)
        return;
    free(config->context);
    free(config->server);
    free(config->ca);
    free(config->tls_server_name);
    free(config->proxy);
    free(config->certificate);
    free(config->key);
    free(config->token);
    free(config->token_file);
    free(config->basic);
    strv_free(config->exec.argv);
    strv_free(config->exec.environment);
    free(config->exec.api_version);
    free(config->exec.install_hint);
    strv_free(config->impersonation);
    strv_free(config->files);
    strv_free(config->stamps);
    free(config);
}
