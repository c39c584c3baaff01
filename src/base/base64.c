#include "base/base64.h"

#include <ctype.h>
#include <openssl/evp.h>

#include "base/text.h"

char *base64_encode(const char *text) {
    size_t size = strlen(text);
    char *encoded = xmalloc((size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)text, (int)size);
    return encoded;
}

char *base64_decode(const char *text) {
    CLEANUP_BUFFER Buffer digits = { 0 };
    for (; *text; text++)
        if (*text == '-' || *text == '_')
            buffer_add_text(&digits, *text == '-' ? "+" : "/");
        else if (*text != '=' && !isspace((unsigned char)*text))
            buffer_add(&digits, text, 1);
    if (digits.size % 4 == 1)
        return NULL;

    size_t size = digits.size * 3 / 4;
    buffer_add(&digits, "==", (4 - digits.size % 4) % 4);
    CLEANUP_FREE char *decoded = xmalloc(digits.size + 1);
    if (EVP_DecodeBlock((unsigned char *)decoded, (unsigned char *)digits.data, (int)digits.size) < 0 ||
        memchr(decoded, '\0', size))
        return NULL;
    decoded[size] = '\0';
    return MOVE(decoded);
}
