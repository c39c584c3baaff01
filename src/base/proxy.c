#include "base/proxy.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/text.h"

typedef struct Address {
    uint8_t bytes[16];
    int bits; /* 32, 128, or 0 if the text was no address */
} Address;

static Address address_parse(const char *text) {
    CLEANUP_FREE char *bare = text[0] == '[' ? xstrndup(text + 1, strcspn(text + 1, "]")) : xstrdup(text);
    Address address = { 0 };
    if (inet_pton(AF_INET, bare, address.bytes) == 1)
        address.bits = 32;
    else if (inet_pton(AF_INET6, bare, address.bytes) == 1)
        address.bits = 128;
    return address;
}

static bool in_range(Address address, Address range, int64_t prefix) {
    if (address.bits == 0 || address.bits != range.bits || prefix < 0 || prefix > range.bits)
        return false;
    for (int bit = 0; bit < prefix; bit++)
        if ((address.bytes[bit / 8] ^ range.bytes[bit / 8]) & (0x80 >> (bit % 8)))
            return false;
    return true;
}

/* "example.org" covers itself and what is below it; ".example.org" and "*.example.org" only what is below. */
static bool in_domain(const char *host, const char *domain) {
    if (startswith(domain, "*."))
        domain++;
    if (isempty(domain) || strlen(host) < strlen(domain))
        return false;
    const char *tail = host + strlen(host) - strlen(domain);
    return strcasecmp(tail, domain) == 0 && (domain[0] == '.' || tail == host || tail[-1] == '.');
}

static bool entry_covers(char *entry, const char *host, const char *port) {
    if (streq(entry, "*"))
        return true;

    char *slash = strchr(entry, '/');
    if (slash) {
        int64_t prefix;
        *slash = '\0';
        return parse_integer(slash + 1, &prefix) >= 0 && in_range(address_parse(host), address_parse(entry), prefix);
    }

    char *colon = strrchr(entry, ':');
    if (colon && (colon == strchr(entry, ':') || colon[-1] == ']')) {
        if (!streq(colon + 1, port))
            return false;
        *colon = '\0';
    }
    Address address = address_parse(entry);
    return address.bits ? in_range(address_parse(host), address, address.bits) : in_domain(host, entry);
}

static bool is_loopback(const char *host) {
    Address address = address_parse(host);
    return streq(host, "localhost") || in_range(address, address_parse("127.0.0.0"), 8) ||
           in_range(address, address_parse("::1"), 128);
}

const char *proxy_from_environment(bool tls, const char *host, const char *port) {
    const char *proxy = tls ? or_else(getenv("HTTPS_PROXY"), getenv("https_proxy"))
                            : or_else(getenv("HTTP_PROXY"), getenv("http_proxy"));
    if (isempty(proxy) || is_loopback(host))
        return NULL;

    CLEANUP_STRV char **entries = strv_split(or_else(getenv("NO_PROXY"), or_else(getenv("no_proxy"), "")), ", \t");
    STRV_FOREACH(entry, entries)
        if (entry_covers(*entry, host, port))
            return NULL;
    return proxy;
}
