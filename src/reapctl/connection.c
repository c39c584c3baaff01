#include "reapctl/connection.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/yaml.h"

bool is_same_cluster(const Kubeconfig *other, const Connection *connection) {
    const Kubeconfig *source = connection->source;
    return source->ca ? startswith(other->ca, source->ca) != NULL
                      : streq(other->server, or_else(connection->server, source->server));
}

/* The admin's kubeconfig is read more than once, and a pipe gives its text only once. The copy lasts as long as the
 * process. */
static const char *copy_if_piped(const char *path) {
    struct stat file;
    if (!path || stat(path, &file) < 0 || !S_ISFIFO(file.st_mode))
        return path;

    CLEANUP_FREE char *text = NULL, *error = NULL;
    if (file_read_text(path, YAML_SIZE_LIMIT, &text, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    int fd = file_in_memory(text);
    if (fd < 0)
        die(EXIT_FAILURE, "cannot keep a copy of %s: %s", path, strerror(-fd));
    return textf("/dev/fd/%d", fd);
}

static char *server_from_flag(const Invocation *invocation) {
    const char *server = flag_value(invocation, "server");
    char *url = server ? kubeconfig_server_url(server) : NULL;
    CLEANUP_FREE char *origin = url ? http_origin(url) : NULL;
    if (url && (!origin || !startswith(url, "https://") || strpbrk(url, "?#@" WHITESPACE)))
        usage_error(invocation, "--server takes a URL such as https://host:6443");
    return url;
}

/* The admin kubeconfig may name an address that works only on the cluster's own machines, as k3s's does. */
Connection *connect_as_admin(const Invocation *invocation, const ClusterConfig *cluster, bool ours) {
    Connection *link = until_exit(NEW(Connection));
    link->server = server_from_flag(invocation);
    link->source_path = copy_if_piped(flag_value(invocation, "kubeconfig"));
    const char *context = flag_value(invocation, "context");
    CLEANUP_FREE char *error = NULL;
    if (kubeconfig_load(link->source_path, context, &link->source, &error) < 0)
        die(EXIT_FAILURE, "%s", error);
    if (ours && kubeconfig_load(cluster->kubeconfig, NULL, &link->earlier, NULL) >= 0 &&
        !is_same_cluster(link->earlier, link))
        kubeconfig_free(MOVE(link->earlier));

    if (!link->server && link->earlier)
        link->server = xstrdup(link->earlier->server);
    if (streq(link->server, link->source->server))
        free(MOVE(link->server));
    char *const servers[] = { link->server, NULL };
    link->admin = kube_client_new(
        &(KubeOptions){ cluster->name, link->source_path, context, servers, flag_given(invocation, "dry-run") });
    /* A password in the address is the admin's, so it is neither printed nor kept. */
    if (!link->server && strchr(link->source->server, '@'))
        link->server = xstrdup(kube_server(link->admin));
    return link;
}
