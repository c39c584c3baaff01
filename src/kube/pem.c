#include "kube/pem.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"

#define PEM_LIMIT ((size_t)4 << 20)
#define BEGIN "-----BEGIN "

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)

char *pem_tidy(const char *text) {
    CLEANUP_FREE char *copy = xstrdup(text);
    Buffer out = { 0 };
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        line = text_trim(line);
        const char *joint = strstr(line, "-" BEGIN);
        int head = joint ? (int)(joint + 1 - line) : 0;
        if (*line)
            buffer_printf(&out, "%.*s%s%s\n", head, line, joint ? "\n" : "", line + head);
    }
    return buffer_take(&out);
}

int pem_read(const char *path, char **ret, char **error) {
    CLEANUP_FREE char *text = NULL;
    int r = file_read_text(path, PEM_LIMIT, &text, error);
    if (r == -EILSEQ)
        return fail(error, r, "%s is not PEM text in UTF-8; if it is DER or PKCS#12, convert it with openssl", path);
    if (r >= 0)
        *ret = pem_tidy(text);
    return r;
}

/* Without this, OpenSSL would ask on the terminal. */
static int no_passphrase(UNUSED char *into, UNUSED int size, UNUSED int writing, UNUSED void *userdata) {
    return -1;
}

static X509 *read_certificate(const char *pem) {
    CLEANUP(BIO_freep) BIO *input = must(BIO_new_mem_buf(pem, -1));
    X509 *certificate = PEM_read_bio_X509(input, NULL, no_passphrase, NULL);
    ERR_clear_error();
    return certificate;
}

bool pem_has_certificate(const char *pem) {
    CLEANUP(X509_freep) X509 *certificate = read_certificate(pem);
    return certificate != NULL;
}

static EVP_PKEY *read_key_of_any_label(const char *pem) {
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
    return key;
}

char *pem_standard_key(const char *pem) {
    CLEANUP(EVP_PKEY_freep) EVP_PKEY *key = read_key_of_any_label(pem);
    CLEANUP(BIO_freep) BIO *output = must(BIO_new(BIO_s_mem()));
    char *text = NULL;
    bool written = key && PEM_write_bio_PrivateKey(output, key, NULL, NULL, 0, NULL, NULL);
    long size = written ? BIO_get_mem_data(output, &text) : 0;
    ERR_clear_error();
    return text ? xstrndup(text, (size_t)size) : xstrdup(pem);
}

int pem_check_pair(const char *certificate_pem, const char *key_pem, Usec *ret_expiry, char **error) {
    CLEANUP(X509_freep) X509 *certificate = read_certificate(certificate_pem);
    struct tm expiry;
    if (!certificate || !ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &expiry))
        return fail(error, -EINVAL, "the client certificate is not a PEM certificate");
    if (strstr(key_pem, "BEGIN ENCRYPTED") || strstr(key_pem, "4,ENCRYPTED"))
        return fail(error, -ENOTSUP, "the client key is encrypted, which is not supported");

    CLEANUP(BIO_freep) BIO *input = must(BIO_new_mem_buf(key_pem, -1));
    CLEANUP(EVP_PKEY_freep) EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, no_passphrase, NULL);
    bool matches = key && X509_check_private_key(certificate, key);
    ERR_clear_error();
    if (!key)
        return fail(error, -EINVAL, "the client key is not a PEM private key");
    if (!matches)
        return fail(error, -EINVAL, "the client key does not belong to the client certificate");
    *ret_expiry = timegm(&expiry) * SECOND;
    return 0;
}
