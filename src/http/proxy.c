#include "http/proxy.h"

#include <strings.h>

#include "base/address.h"
#include "base/text.h"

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

    if (strchr(entry, '/'))
        return addresses_overlap(address_parse(host), address_parse(entry));

    char *colon = strrchr(entry, ':');
    if (colon && (colon == strchr(entry, ':') || colon[-1] == ']')) {
        if (!streq(colon + 1, port))
            return false;
        *colon = '\0';
    }
    Address address = address_parse(entry);
    return address.bits ? addresses_overlap(address_parse(host), address) : in_domain(host, entry);
}

static bool is_loopback(const char *host) {
    Address address = address_parse(host);
    return streq(host, "localhost") || addresses_overlap(address, address_parse("127.0.0.0/8")) ||
           addresses_overlap(address, address_parse("::1"));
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
