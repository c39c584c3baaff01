#include "base/log.h"
#include "base/text.h"
#include "kube/client_state.h"

/* Each request checks the kubeconfig too. This is for a client that only has watches running. */
#define CONFIG_CHECK_INTERVAL (5 * SECOND)

static void use_server(KubeClient *client, size_t index) {
    client->server = index;
    const char *url = client->servers[index];
    const char *authority = (const char *)must(strstr(url, "://")) + strlen("://");
    const char *at = memrchr(authority, '@', strcspn(authority, "/"));
    text_setf(&client->shown_server, "%.*s%s", (int)(authority - url), url, at ? at + 1 : authority);
}

void kube_client_fail_over(KubeClient *client, size_t failed) {
    size_t count = strv_length(client->servers);
    if (count < 2 || failed != client->server)
        return;
    use_server(client, (failed + 1) % count);
    log_about(LOG_DEBUG, client->name, "trying %s", client->shown_server);
}

void kube_client_answered(KubeClient *client, size_t server) {
    if (server != client->server || server == client->answering)
        return;
    client->answering = server;
    log_about(LOG_NOTICE, client->name, "now using the API server %s", client->shown_server);
    kube_client_notify(client, KUBE_SWITCHED);
}

static void list_servers(KubeClient *client) {
    strv_free(MOVE(client->servers));
    strv_add(&client->servers, or_else(client->first_server, client->config->server));
    STRV_FOREACH(address, client->spare_servers) {
        CLEANUP_FREE char *url = kubeconfig_server_url(*address);
        if (strstr(url, "://") && !strv_contains(client->servers, url))
            strv_add(&client->servers, url);
    }
    use_server(client, 0);
    client->answering = 0;
}

static void configure_http(KubeClient *client, const char *certificate, const char *key) {
    const Kubeconfig *config = client->config;
    text_set(&client->certificate, certificate);
    http_client_configure(client->http, &(HttpOptions){ .ca = config->ca,
                                                        .certificate = certificate,
                                                        .key = key,
                                                        .tls_server_name = config->tls_server_name,
                                                        .proxy = config->proxy,
                                                        .insecure = config->insecure });
}

void kube_client_use_certificate(KubeClient *client, const Authentication *authentication) {
    if (!streq(authentication->certificate, client->certificate))
        configure_http(client, authentication->certificate, authentication->key);
}

void kube_client_notify(KubeClient *client, KubeChange change) {
    KubeListener *listener;
    LIST_FOREACH(listener, &client->listeners, siblings)
        listener->changed(listener, change);
}

/* Behind another proxy or TLS name, the same address can be another cluster. */
static bool same_destination(const Kubeconfig *a, const Kubeconfig *b) {
    return streq(a->server, b->server) && streq(a->ca, b->ca) && streq(a->tls_server_name, b->tls_server_name) &&
           streq(a->proxy, b->proxy) && a->insecure == b->insecure;
}

void kube_cancel(KubeCall *call) {
    if (!call)
        return;
    LIST_REMOVE(call, siblings);
    http_cancel(call->http);
    timer_done(&call->timer);
    strv_free(call->headers);
    free(call->method);
    free(call->path);
    free(call->body);
    free(call->abandoned);
    free(call->shown_server);
    free(call);
}

/* Those that wait for credentials. */
static void wake_calls(void *userdata) {
    KubeClient *client = userdata;
    KubeCall *call;
    LIST_FOREACH(call, &client->calls, siblings)
        if (call->waiting)
            timer_start(&call->timer, 0);
}

static void abandon_calls(KubeClient *client, const char *why) {
    KubeCall *call;
    LIST_FOREACH(call, &client->calls, siblings) {
        call->sent |= call->http != NULL;
        http_cancel(MOVE(call->http));
        text_set(&call->abandoned, why);
        timer_start(&call->timer, 0);
    }
}

void kube_client_refresh(KubeClient *client) {
    if (client->config && !client->config_error && !kubeconfig_outdated(client->config))
        return;
    Kubeconfig *config = NULL;
    if (kubeconfig_load(client->path, client->context, &config, &client->config_error) < 0)
        return;
    free(MOVE(client->config_error));

    CLEANUP(kubeconfig_freep) Kubeconfig *old = client->config;
    client->config = config;
    credentials_free(client->credentials);
    client->credentials = credentials_new(config, wake_calls, client);
    configure_http(client, config->certificate, config->key);
    wake_calls(client);
    if (old && same_destination(old, config))
        return;

    list_servers(client);
    if (old) {
        client->clock = (ServerClock){ 0 };
        kube_client_notify(client, KUBE_MOVED);
        abandon_calls(client, "the kubeconfig now names another server or CA");
    }
}

static void on_config_timer(void *userdata) {
    KubeClient *client = userdata;
    timer_start(&client->config_timer, CONFIG_CHECK_INTERVAL - clock_boot() % CONFIG_CHECK_INTERVAL);
    kube_client_refresh(client);
}

KubeClient *kube_client_new(const KubeOptions *options) {
    KubeClient *client = NEW(KubeClient);
    client->name = xstrdup(options->name);
    client->path = xstrdup(options->kubeconfig);
    client->context = xstrdup(options->context);
    client->first_server = options->server ? kubeconfig_server_url(options->server) : NULL;
    client->spare_servers = strv_copy(options->servers);
    client->read_only = options->read_only;
    client->http = http_client_new(NULL);
    client->config_timer = (Timer){ .fire = on_config_timer, .userdata = client };
    on_config_timer(client);
    return client;
}

void kube_client_free(KubeClient *client) {
    if (!client)
        return;
    while (!LIST_EMPTY(&client->calls))
        kube_cancel(LIST_FIRST(&client->calls));
    timer_done(&client->config_timer);
    http_client_free(client->http);
    credentials_free(client->credentials);
    kubeconfig_free(client->config);
    strv_free(client->spare_servers);
    strv_free(client->servers);
    free(client->name);
    free(client->path);
    free(client->context);
    free(client->first_server);
    free(client->config_error);
    free(client->shown_server);
    free(client->certificate);
    free(client);
}

Usec kube_now(const KubeClient *client) {
    return server_clock_now(&client->clock, clock_boot());
}

/* The server's time lies within about a second above the bound. */
Usec kube_clock_skew(const KubeClient *client) {
    Usec now = kube_now(client);
    Usec skew = now ? clock_wall() - now : 0;
    return skew < 0 ? skew : MAX(skew - SECOND, 0);
}

Usec kube_credential_expiry(const KubeClient *client) {
    return client->config ? client->config->expiry : NEVER;
}

const char *kube_server(const KubeClient *client) {
    return client->shown_server;
}

static void add_segment(Buffer *path, const char *text) {
    CLEANUP_FREE char *encoded = text_url_encode(text);
    buffer_printf(path, "/%s", encoded);
}

char *kube_path(Kind kind, const char *namespace, const char *name) {
    const KindInfo *info = kind_info(kind);
    Buffer path = { 0 };
    buffer_printf(&path, "/%s/%s", isempty(info->group) ? "api" : "apis", info->api_version);
    if (info->namespaced && !isempty(namespace)) {
        buffer_add_text(&path, "/namespaces");
        add_segment(&path, namespace);
    }
    add_segment(&path, info->resource);
    /* An empty name must not turn a DELETE of one object into that of the whole collection. */
    if (name)
        add_segment(&path, or_else(name, " "));
    return buffer_take(&path);
}
