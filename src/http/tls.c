#include "http/tls.h"

#include "base/file.h"
#include "base/text.h"
#include "http/identity.h"

struct HttpTls {
    HttpIdentity *identity;
    int ca_fd; /* libcurl 7.76 takes a CA only as a file */
    bool insecure;
    bool took_http2;
};

DEFINE_CLEANUP(HttpTls *, http_tls_free)

int http_tls_new(const HttpOptions *options, HttpTls **ret, char **error) {
    CLEANUP(http_tls_freep) HttpTls *tls = NEW(HttpTls);
    tls->insecure = options->insecure;
    tls->ca_fd = options->ca ? file_in_memory(options->ca) : -1;
    if (options->ca && tls->ca_fd < 0)
        return fail(error, tls->ca_fd, "cannot hold the CA certificate: %s", strerror(-tls->ca_fd));
    int r = options->certificate ? http_identity_new(options->certificate, options->key, &tls->identity, error) : 0;
    if (r < 0)
        return r;
    *ret = MOVE(tls);
    return 0;
}

void http_tls_free(HttpTls *tls) {
    if (!tls)
        return;
    closep(&tls->ca_fd);
    http_identity_free(tls->identity);
    free(tls);
}

static void set_trust(const HttpTls *tls, CURL *easy) {
    if (tls->insecure) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else if (tls->ca_fd >= 0) {
        CLEANUP_FREE char *path = xasprintf("/proc/self/fd/%d", tls->ca_fd);
        curl_easy_setopt(easy, CURLOPT_CAINFO, path);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        /* As kubectl does. */
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, path);
    } else if (!isempty(getenv("SSL_CERT_FILE"))) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, getenv("SSL_CERT_FILE"));
    }
}

static CURLcode present_identity(UNUSED CURL *easy, void *context, void *userdata) {
    const HttpTls *tls = userdata;
    return !tls->identity || http_identity_install(tls->identity, context) ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

static void note_protocol(const SSL *connection, int event, UNUSED int value) {
    if (event != SSL_CB_HANDSHAKE_DONE)
        return;
    HttpTls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    const unsigned char *name = NULL;
    unsigned size = 0;
    SSL_get0_alpn_selected(connection, &name, &size);
    tls->took_http2 = size == strlen("h2") && memcmp(name, "h2", size) == 0;
}

static CURLcode present_identity_and_offer(CURL *easy, void *context, void *tls) {
    static const unsigned char protocols[] = "\2h2\10http/1.1";
    if (SSL_CTX_set_alpn_protos(context, protocols, sizeof protocols - 1) != 0 || !SSL_CTX_set_app_data(context, tls))
        return CURLE_OUT_OF_MEMORY;
    SSL_CTX_set_info_callback(context, note_protocol);
    SSL_CTX_set_read_ahead(context, true); /* one system call for a record, not two */
    return present_identity(easy, context, tls);
}

void http_tls_apply(HttpTls *tls, CURL *easy, bool offer_http2) {
    set_trust(tls, easy);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* The offer is made behind libcurl's back, or it would start its own HTTP/2. */
    curl_easy_setopt(easy, CURLOPT_SSL_ENABLE_ALPN, (long)!offer_http2);
    curl_ssl_ctx_callback prepare = offer_http2 ? present_identity_and_offer : present_identity;
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, prepare);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, tls);
}

bool http_tls_took_http2(const HttpTls *tls) {
    return tls->took_http2;
}
