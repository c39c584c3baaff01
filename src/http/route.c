#include "http/route.h"

#include <strings.h>

#include "base/text.h"
#include "http/proxy.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)

static CURLU *url_parse(const char *text) {
    CLEANUP(curl_url_cleanupp) CURLU *url = must(curl_url());
    return curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS) == CURLUE_OK ? MOVE(url) : NULL;
}

static char *url_part(CURLU *url, CURLUPart part) {
    char *value = NULL;
    if (curl_url_get(url, part, &value, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0) != CURLUE_OK)
        return NULL;
    char *copy = xstrdup(value);
    curl_free(value);
    return copy;
}

char *http_origin(const char *text) {
    CLEANUP(curl_url_cleanupp) CURLU *url = url_parse(text);
    if (!url)
        return NULL;
    CLEANUP_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
    CLEANUP_FREE char *host = url_part(url, CURLUPART_HOST);
    CLEANUP_FREE char *port = url_part(url, CURLUPART_PORT);
    if (!host || !port || !(streq(scheme, "http") || streq(scheme, "https")))
        return NULL;
    return xasprintf("%s://%s:%s", scheme, host, port);
}

HttpRoute http_route_choose(const char *origin, const HttpOptions *options) {
    CLEANUP(curl_url_cleanupp) CURLU *url = must(url_parse(origin));
    CLEANUP_FREE char *host = must(url_part(url, CURLUPART_HOST));
    CLEANUP_FREE char *port = must(url_part(url, CURLUPART_PORT));
    bool tls = startswith(origin, "https:");
    HttpRoute route = { .origin = xstrdup(origin) };

    /* Go's socks5 leaves names to the proxy, which libcurl calls socks5h. */
    const char *proxy = options->proxy ? options->proxy : proxy_from_environment(tls, host, port);
    const char *socks = startswith(proxy, "socks5://");
    route.proxy = socks ? xasprintf("socks5h://%s", socks) : xstrdup(or_else(proxy, ""));

    if (tls && !isempty(options->tls_server_name)) {
        const char *name = options->tls_server_name;
        CLEANUP_FREE char *target = xasprintf("::%s:%s", host, port);
        route.tls_server_name = strchr(name, ':') ? xasprintf("[%s]", name) : xstrdup(name);
        route.connect_to = must(curl_slist_append(NULL, target));
        route.host_header = streq(port, "443") ? xasprintf("Host: %s", host) : xasprintf("Host: %s:%s", host, port);
    }
    return route;
}

void http_route_done(HttpRoute *route) {
    curl_slist_free_all(route->connect_to);
    free(route->origin);
    free(route->proxy);
    free(route->tls_server_name);
    free(route->host_header);
}

/* libcurl would make the same offer to an https proxy, and then not keep to it. */
bool http_route_suits_http2(const HttpRoute *route) {
    return startswith(route->origin, "https:") && strncasecmp(route->proxy, "https:", strlen("https:")) != 0;
}

void http_route_aim(const HttpRoute *route, CURL *easy, const char *url, struct curl_slist **headers) {
    CLEANUP_FREE char *renamed = NULL;
    if (route->tls_server_name) {
        /* libcurl checks the certificate against the URL's host, so the real host moves to CONNECT_TO. */
        CLEANUP(curl_url_cleanupp) CURLU *parsed = must(url_parse(url));
        if (curl_url_set(parsed, CURLUPART_HOST, route->tls_server_name, 0) == CURLUE_OK)
            renamed = url_part(parsed, CURLUPART_URL);
        url = renamed ? renamed : "";
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, route->connect_to);
        *headers = must(curl_slist_append(*headers, route->host_header));
    }
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, route->proxy);
    /* For a proxy whose URL has no port, libcurl's default is 1080 and Go's is that of the scheme. */
    if (startswith(route->proxy, "http://") || !strstr(route->proxy, "://"))
        curl_easy_setopt(easy, CURLOPT_PROXYPORT, 80L);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
}
