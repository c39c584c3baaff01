#include "http/identity.h"

#include <errno.h>
#include <openssl/err.h>

#include "base/text.h"

struct HttpIdentity {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(SSL_CTX *, SSL_CTX_free)
DEFINE_CLEANUP(HttpIdentity *, http_identity_free)

bool http_identity_install(const HttpIdentity *identity, SSL_CTX *context) {
    return SSL_CTX_use_cert_and_key(context, identity->certificate, identity->key, identity->chain, true);
}

int http_identity_new(const char *certificates, const char *key, HttpIdentity **ret, char **error) {
    static char no_passphrase[] = "";
    CLEANUP(BIO_freep) BIO *certificate_input = must(BIO_new_mem_buf(certificates, -1));
    CLEANUP(BIO_freep) BIO *key_input = must(BIO_new_mem_buf(or_else(key, ""), -1));
    CLEANUP(http_identity_freep) HttpIdentity *identity = NEW(HttpIdentity);

    identity->chain = must(sk_X509_new_null());
    for (X509 *each; (each = PEM_read_bio_X509(certificate_input, NULL, NULL, no_passphrase));)
        if (!sk_X509_push(identity->chain, each))
            X509_free(each);
    identity->certificate = sk_X509_shift(identity->chain);
    identity->key = PEM_read_bio_PrivateKey(key_input, NULL, NULL, no_passphrase);
    ERR_clear_error();
    if (!identity->certificate || !identity->key)
        return fail(error, -EINVAL, "the client certificate or its key is not PEM");

    /* This is where the system's crypto policy refuses a short key or SHA-1, and libcurl would not say why. */
    CLEANUP(SSL_CTX_freep) SSL_CTX *trial = must(SSL_CTX_new(TLS_client_method()));
    if (!http_identity_install(identity, trial)) {
        const char *reason = or_else(ERR_reason_error_string(ERR_get_error()), "it gives no reason");
        ERR_clear_error();
        return fail(error, -EINVAL, "OpenSSL refuses the client certificate: %s", reason);
    }
    *ret = MOVE(identity);
    return 0;
}

void http_identity_free(HttpIdentity *identity) {
    if (!identity)
        return;
    X509_free(identity->certificate);
    sk_X509_pop_free(identity->chain, X509_free);
    EVP_PKEY_free(identity->key);
    free(identity);
}
