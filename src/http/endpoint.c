#include "http/endpoint.h"

#include <errno.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "http/proxy.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)

static CURLU *url_parse(const char *text) {
    CLEANUP(curl_url_cleanupp) CURLU *url = must(curl_url());
    return curl_url_set(url, CURLUPART_URL, text, CURLU_PATH_AS_IS) == CURLUE_OK ? MOVE(url) : NULL;
}

/* libcurl allocates with malloc, so free serves for the result. */
static char *url_part(CURLU *url, CURLUPart part) {
    char *value = NULL;
    curl_url_get(url, part, &value, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    return value;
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

int http_endpoint_init(HttpEndpoint *endpoint, const char *origin, const HttpOptions *options, char **error) {
    *endpoint = (HttpEndpoint){ .origin = xstrdup(origin), .ca_fd = -1, .insecure = options->insecure };
    if (!origin)
        return fail(error, -EINVAL, "the address is not a valid http or https URL");
    CLEANUP(curl_url_cleanupp) CURLU *url = must(url_parse(origin));
    CLEANUP_FREE char *host = must(url_part(url, CURLUPART_HOST));
    CLEANUP_FREE char *port = must(url_part(url, CURLUPART_PORT));
    bool tls = startswith(origin, "https:");

    /* Go's socks5 leaves names to the proxy, which libcurl calls socks5h. */
    const char *proxy = options->proxy ? options->proxy : proxy_from_environment(tls, host, port);
    const char *socks = startswith(proxy, "socks5://");
    endpoint->proxy = socks ? xasprintf("socks5h://%s", socks) : xstrdup(or_else(proxy, ""));
    /* libcurl would offer HTTP/2 to an https proxy too, and then speak HTTP/1.1 to it. The variable is client-go's. */
    endpoint->http2 =
        tls && strncasecmp(endpoint->proxy, "https:", strlen("https:")) != 0 && isempty(getenv("DISABLE_HTTP2"));

    if (tls && !isempty(options->tls_server_name)) {
        const char *name = options->tls_server_name;
        CLEANUP_FREE char *target = xasprintf("::%s:%s", host, port);
        endpoint->tls_server_name = strchr(name, ':') ? xasprintf("[%s]", name) : xstrdup(name);
        endpoint->connect_to = must(curl_slist_append(NULL, target));
        endpoint->host_header = streq(port, "443") ? xasprintf("Host: %s", host) : xasprintf("Host: %s:%s", host, port);
    }

    if (options->ca && (endpoint->ca_fd = file_in_memory(options->ca)) < 0)
        return fail(error, endpoint->ca_fd, "cannot hold the CA certificate: %s", strerror(-endpoint->ca_fd));
    if (!options->certificate)
        return 0;
    return client_certificate_parse(&endpoint->client, options->certificate, or_else(options->key, ""), error);
}

void http_endpoint_done(HttpEndpoint *endpoint) {
    curl_slist_free_all(endpoint->connect_to);
    client_certificate_done(&endpoint->client);
    closep(&endpoint->ca_fd);
    free(endpoint->origin);
    free(endpoint->proxy);
    free(endpoint->tls_server_name);
    free(endpoint->host_header);
}

static void set_trust(const HttpEndpoint *endpoint, CURL *easy) {
    if (endpoint->insecure) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else if (endpoint->ca_fd >= 0) {
        CLEANUP_FREE char *path = xasprintf("/proc/self/fd/%d", endpoint->ca_fd);
        curl_easy_setopt(easy, CURLOPT_CAINFO, path);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        /* As kubectl does. */
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, path);
    } else if (!isempty(getenv("SSL_CERT_FILE"))) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, getenv("SSL_CERT_FILE"));
    }
}

static CURLcode present_certificate(UNUSED CURL *easy, void *context, void *userdata) {
    const HttpEndpoint *endpoint = userdata;
    return !endpoint->client.key || client_certificate_install(&endpoint->client, context) ? CURLE_OK
                                                                                           : CURLE_SSL_CERTPROBLEM;
}

static void note_protocol(const SSL *connection, int event, UNUSED int value) {
    if (event != SSL_CB_HANDSHAKE_DONE)
        return;
    HttpEndpoint *endpoint = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    const unsigned char *name = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(connection, &name, &size);
    endpoint->http2 = size == strlen("h2") && memcmp(name, "h2", size) == 0;
}

static CURLcode offer_protocols(CURL *easy, void *context, void *endpoint) {
    static const unsigned char protocols[] = "\2h2\10http/1.1";
    if (SSL_CTX_set_alpn_protos(context, protocols, sizeof protocols - 1) != 0 ||
        !SSL_CTX_set_app_data(context, endpoint))
        return CURLE_OUT_OF_MEMORY;
    SSL_CTX_set_info_callback(context, note_protocol);
    SSL_CTX_set_read_ahead(context, true); /* one system call for a record, not two */
    return present_certificate(easy, context, endpoint);
}

void http_endpoint_apply(HttpEndpoint *endpoint, CURL *easy, const char *url, bool offer_http2) {
    CLEANUP_FREE char *renamed = NULL;
    if (endpoint->tls_server_name) {
        /* libcurl checks the certificate against the URL's host, so the real host moves to CONNECT_TO. */
        CLEANUP(curl_url_cleanupp) CURLU *parsed = must(url_parse(url));
        if (curl_url_set(parsed, CURLUPART_HOST, endpoint->tls_server_name, 0) == CURLUE_OK)
            renamed = url_part(parsed, CURLUPART_URL);
        url = renamed ? renamed : "";
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, endpoint->connect_to);
    }
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, endpoint->proxy);
    /* For a proxy whose URL has no port, libcurl's default is 1080 and Go's is that of the scheme. */
    if (startswith(endpoint->proxy, "http://") || !strstr(endpoint->proxy, "://"))
        curl_easy_setopt(easy, CURLOPT_PROXYPORT, 80L);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);

    set_trust(endpoint, easy);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* HTTP/2 is offered through OpenSSL, because libcurl would otherwise speak it itself. */
    curl_easy_setopt(easy, CURLOPT_SSL_ENABLE_ALPN, (long)!offer_http2);
    curl_ssl_ctx_callback prepare = offer_http2 ? offer_protocols : present_certificate;
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, prepare);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, endpoint);
}
