#include "kube/token.h"

#include <ctype.h>

#include "base/json.h"
#include "base/text.h"
#include "kube/pem.h"

char *token_clean(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)text[i]))
            return NULL;
    return length > 0 ? xstrndup(text, length) : NULL;
}

Usec token_expiry(const char *token) {
    CLEANUP_STRV char **parts = strv_split(token, ".");
    CLEANUP_FREE char *text = strv_length(parts) == 3 ? base64_decode(parts[1]) : NULL;
    CLEANUP_JSON json_object *claims = NULL;
    if (!text || json_parse(text, strlen(text), &claims, NULL) < 0)
        return NEVER;
    int64_t seconds = json_get_integer(claims, "exp", 0);
    return seconds > 0 && seconds < NEVER / SECOND ? seconds * SECOND : NEVER;
}
