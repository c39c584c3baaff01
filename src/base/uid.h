/* uid.h: the identity of a Kubernetes object, in 16 bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct Uid {
    uint8_t bytes[16];
} Uid;

typedef struct UidText {
    char text[37];
} UidText;

/* NULL or empty gives the zero Uid. Text that is no UUID is hashed: it still tells objects apart, and a write
 * that is conditional on it is refused. */
Uid uid_parse(const char *text);
Uid uid_random(void);
UidText format_uid(Uid uid);

static inline bool uid_equal(Uid a, Uid b) {
    return memcmp(&a, &b, sizeof a) == 0;
}
