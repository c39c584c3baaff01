#include "base/uid.h"

#include <stdlib.h>
#include <systemd/sd-id128.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/log.h"

static const char hex_digits[] = "0123456789abcdef";

static bool dash_precedes(size_t byte) {
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

/* Lower case only: the server compares UIDs as text, so only what format_uid gives back may count as a UUID. */
static int hex_value(char digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

static bool parse_uuid(const char *text, Uid *uid) {
    for (size_t i = 0; i < sizeof uid->bytes; i++) {
        if (dash_precedes(i) && *text++ != '-')
            return false;
        int high = hex_value(text[0]);
        int low = high < 0 ? -1 : hex_value(text[1]);
        if (low < 0)
            return false;
        uid->bytes[i] = (uint8_t)(high << 4 | low);
        text += 2;
    }
    return *text == '\0';
}

Uid uid_parse(const char *text) {
    Uid uid = { 0 };
    if (!text || !*text || parse_uuid(text, &uid))
        return uid;

    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits(text, strlen(text)));
    memcpy(uid.bytes, digest.digest, sizeof uid.bytes);
    return uid;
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
    UidText result = { 0 };
    char *out = result.text;
    for (size_t i = 0; i < sizeof uid.bytes; i++) {
        if (dash_precedes(i))
            *out++ = '-';
        *out++ = hex_digits[uid.bytes[i] >> 4];
        *out++ = hex_digits[uid.bytes[i] & 15];
    }
    return result;
}
