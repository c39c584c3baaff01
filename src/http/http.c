/* Clients, and the link that each of their requests takes. */
#include "http/http.h"

#include <errno.h>
#include <signal.h>

#include "http/call.h"
#include "http/dispatch.h"

struct HttpClient {
    char *ca, *certificate, *key, *tls_server_name, *proxy;
    bool insecure;
    HttpCalls unlinked; /* calls that failed before they had a link */
};

/* Of all clients: a link outlives its client while a name is being resolved. */
static LIST_HEAD(, HttpLink) links;

static int link_for(HttpClient *client, const char *url, HttpLink **ret, char **error) {
    CLEANUP_FREE char *origin = http_origin(url);
    if (!origin)
        return fail(error, -EINVAL, "the address is not a valid http or https URL");

    HttpLink *link;
    LIST_FOREACH(link, &links, siblings)
        if (link->client == client && !link->retired && streq(link->route.origin, origin)) {
            *ret = link;
            return 0;
        }

    HttpOptions options = { .ca = client->ca,
                            .certificate = client->certificate,
                            .key = client->key,
                            .tls_server_name = client->tls_server_name,
                            .proxy = client->proxy,
                            .insecure = client->insecure };
    int r = http_link_new(origin, &options, &link, error);
    if (r < 0)
        return r;
    link->client = client;
    http_dispatch_add(link);
    LIST_INSERT_HEAD(&links, link, siblings);
    *ret = link;
    return 0;
}

HttpCall *http_start(HttpClient *client, const HttpRequest *request) {
    HttpCall *call = http_call_new(request);
    CLEANUP_FREE char *error = NULL;
    STRV_FOREACH(header, request->headers)
        if (strpbrk(*header, "\r\n"))
            text_set(&error, "a request header holds a line break");
    bool linked = !error && link_for(client, request->url, &call->link, &error) >= 0;
    call->list = linked ? &call->link->calls : &client->unlinked;
    TAILQ_INSERT_TAIL(call->list, call, siblings);
    if (linked)
        http_call_queue(call);
    else
        http_call_end(call, error);
    return call;
}

void http_cancel(HttpCall *call) {
    if (!call)
        return;
    http_call_end(call, "cancelled");
    http_call_release(call);
}

void http_client_configure(HttpClient *client, const HttpOptions *options) {
    text_set(&client->ca, options->ca);
    text_set(&client->certificate, options->certificate);
    text_set(&client->key, options->key);
    text_set(&client->tls_server_name, options->tls_server_name);
    text_set(&client->proxy, options->proxy);
    client->insecure = options->insecure;

    HttpLink *link;
    LIST_FOREACH(link, &links, siblings)
        if (link->client == client) {
            link->retired = true;
            timer_start(&link->chores, 0);
        }
}

HttpClient *http_client_new(const HttpOptions *options) {
    static bool initialised;
    if (!initialised) {
        /* OpenSSL writes to its sockets without MSG_NOSIGNAL. */
        (void)signal(SIGPIPE, SIG_IGN);
        /* Or an option that could not be copied, such as the method or the proxy, would be left out. */
        curl_global_init_mem(CURL_GLOBAL_DEFAULT, xmalloc, free, xrealloc, xstrdup, xcalloc);
        initialised = true;
    }
    HttpClient *client = NEW(HttpClient);
    TAILQ_INIT(&client->unlinked);
    if (options)
        http_client_configure(client, options);
    return client;
}

static void cancel_from(HttpCall *call) {
    while (call) {
        HttpCall *next = TAILQ_NEXT(call, siblings);
        http_cancel(call);
        call = next;
    }
}

void http_client_free(HttpClient *client) {
    if (!client)
        return;
    http_client_configure(client, &(HttpOptions){ 0 });
    cancel_from(TAILQ_FIRST(&client->unlinked));
    for (HttpLink *link = LIST_FIRST(&links), *next; link; link = next) {
        next = LIST_NEXT(link, siblings);
        if (link->client != client)
            continue;
        link->client = NULL;
        cancel_from(TAILQ_FIRST(&link->calls));
        if (TAILQ_EMPTY(&link->calls))
            http_dispatch_remove(link);
    }
    free(client);
}
