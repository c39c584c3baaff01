#include "base/uid.h"

#include <stdio.h>
#include <systemd/sd-id128.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/log.h"

Uid uid_parse(const char *text) {
    union {
        Uid uid;
        sd_id128_t id;
        XXH128_canonical_t digest;
    } as = { 0 };
    if (!text || !*text)
        return as.uid;

    /* The server compares UIDs as text, so only the spelling that format_uid gives counts as a UUID. */
    size_t length = strlen(text);
    if (length != sizeof(UidText) - 1 || strpbrk(text, "ABCDEF") || sd_id128_from_string(text, &as.id) < 0)
        XXH128_canonicalFromHash(&as.digest, XXH3_128bits(text, length));
    return as.uid;
}

Uid uid_random(void) {
    sd_id128_t id;
    int r = sd_id128_randomize(&id);
    if (r < 0) {
        log_error("cannot get random bytes: %s", strerror(-r));
        abort();
    }

    Uid uid;
    memcpy(uid.bytes, id.bytes, sizeof uid.bytes);
    return uid;
}

UidText format_uid(Uid uid) {
    UidText result;
    (void)snprintf(result.text, sizeof result.text, SD_ID128_UUID_FORMAT_STR, SD_ID128_FORMAT_VAL(uid));
    return result;
}
