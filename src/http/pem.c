#include "http/pem.h"

#include <errno.h>
#include <openssl/err.h>

#include "base/file.h"
#include "base/text.h"

#define PEM_LIMIT ((size_t)4 << 20)

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)

char *pem_unindent(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!strchr(WHITESPACE, *in) || (out > text && out[-1] != '\n'))
            *out++ = *in;
    *out = '\0';
    return text;
}

int pem_read(const char *path, char **ret, char **error) {
    int r = file_read_text(path, PEM_LIMIT, ret, error);
    if (r == -EILSEQ)
        return fail(error, r, "%s is not PEM text in UTF-8; if it is DER or PKCS#12, convert it with openssl", path);
    if (r >= 0)
        pem_unindent(*ret);
    return r;
}

static X509 *read_certificate(BIO *input) {
    static char no_passphrase[] = ""; /* or OpenSSL would ask on the terminal */
    X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, no_passphrase);
    ERR_clear_error();
    return certificate;
}

bool pem_has_certificate(const char *pem) {
    CLEANUP(BIO_freep) BIO *input = must(BIO_new_mem_buf(pem, -1));
    CLEANUP(X509_freep) X509 *certificate = read_certificate(input);
    return certificate != NULL;
}

/* Go takes a key in any encoding under any label, such as Talos's ED25519 PRIVATE KEY. */
static EVP_PKEY *read_key(const char *pem) {
    CLEANUP(BIO_freep) BIO *input = must(BIO_new_mem_buf(pem, -1));
    EVP_PKEY *key = NULL;
    char *label, *headers;
    unsigned char *der;
    long size;
    while (!key && PEM_read_bio(input, &label, &headers, &der, &size)) {
        const unsigned char *position = der;
        if (endswith(label, "PRIVATE KEY"))
            key = d2i_AutoPrivateKey(NULL, &position, size);
        OPENSSL_free(label);
        OPENSSL_free(headers);
        OPENSSL_free(der);
    }
    ERR_clear_error();
    return key;
}

bool client_certificate_install(const ClientCertificate *client, SSL_CTX *context) {
    return SSL_CTX_use_cert_and_key(context, client->leaf, client->key, client->chain, true);
}

int client_certificate_parse(ClientCertificate *client, const char *certificates, const char *key, char **error) {
    CLEANUP(BIO_freep) BIO *input = must(BIO_new_mem_buf(certificates, -1));
    client->leaf = read_certificate(input);
    client->chain = must(sk_X509_new_null());
    for (X509 *each; (each = read_certificate(input));)
        end_if_out_of_memory(!sk_X509_push(client->chain, each));
    client->key = read_key(key);

    struct tm expiry;
    if (!client->leaf || !ASN1_TIME_to_tm(X509_get0_notAfter(client->leaf), &expiry))
        return fail(error, -EINVAL, "the client certificate is not a PEM certificate");
    client->expiry = timegm(&expiry) * SECOND;
    if (!client->key && strstr(key, "ENCRYPTED"))
        return fail(error, -ENOTSUP, "the client key is encrypted, which is not supported");
    if (!client->key)
        return fail(error, -EINVAL, "the client key is not a PEM private key");

    /* The system's crypto policy can refuse a short key or SHA-1, and libcurl would not say why. */
    CLEANUP(SSL_CTX_freep) SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    int r = 0;
    if (!X509_check_private_key(client->leaf, client->key))
        r = fail(error, -EINVAL, "the client key does not belong to the client certificate");
    else if (!client_certificate_install(client, context))
        r = fail(error, -EINVAL, "OpenSSL refuses the client certificate: %s",
                 or_else(ERR_reason_error_string(ERR_get_error()), "it gives no reason"));
    ERR_clear_error();
    return r;
}

void client_certificate_done(ClientCertificate *client) {
    X509_free(client->leaf);
    sk_X509_pop_free(client->chain, X509_free);
    EVP_PKEY_free(client->key);
}
