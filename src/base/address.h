/* address.h: IP addresses and ranges. */
#pragma once

#include "base/memory.h"

typedef struct Address {
    uint8_t bytes[16];
    int bits;   /* 32, 128, or 0 if the text was no address */
    int prefix; /* as many as bits, unless the text had one */
} Address;

Address address_parse(const char *text); /* "192.0.2.1", "[::1]" or "192.0.2.0/24" */
bool addresses_overlap(Address a, Address b);
/* Whether it is a range, rather than one host in it. "192.0.2.7/24" is a host. */
bool address_is_range(Address address);
