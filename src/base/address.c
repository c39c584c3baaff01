#include "base/address.h"

#include <arpa/inet.h>

#include "base/text.h"

Address address_parse(const char *text) {
    const char *start = text + (text[0] == '['), *slash = strchr(text, '/');
    CLEANUP_FREE char *bare = xstrndup(start, strcspn(start, "]/"));
    Address address = { 0 };
    if (inet_pton(AF_INET, bare, address.bytes) == 1)
        address.bits = 32;
    else if (inet_pton(AF_INET6, bare, address.bytes) == 1)
        address.bits = 128;

    int64_t prefix = address.bits;
    if (slash && (parse_integer(slash + 1, &prefix) < 0 || prefix < 0 || prefix > address.bits))
        return (Address){ 0 };
    address.prefix = (int)prefix;
    return address;
}

static bool bit_of(const Address *address, int bit) {
    return address->bytes[bit / 8] & (0x80 >> (bit % 8));
}

bool addresses_overlap(Address a, Address b) {
    for (int bit = 0; bit < MIN(a.prefix, b.prefix); bit++)
        if (bit_of(&a, bit) != bit_of(&b, bit))
            return false;
    return a.bits && a.bits == b.bits;
}

bool address_is_range(Address address) {
    for (int bit = address.prefix; bit < address.bits; bit++)
        if (bit_of(&address, bit))
            return false;
    return address.prefix < address.bits;
}
