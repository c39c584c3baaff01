/* set.h: a hash set of items whose first member is their key. It does not own them. */
#pragma once

#include "base/memory.h"

typedef enum SetKey {
    SET_BY_UID,    /* items start with a Uid; look up with a const Uid * */
    SET_BY_STRING, /* items start with a char *; look up with a const char * */
} SetKey;

/* Zero is an empty set by Uid. */
typedef struct Set {
    SetKey key;
    void **slots;
    size_t capacity, count, used;
} Set;

void *set_get(const Set *set, const void *key);
void *set_put(Set *set, void *item);         /* returns the item that it replaced, if any */
void *set_remove(Set *set, const void *key); /* returns the item */
void *set_next(const Set *set, size_t *position);
void set_done(Set *set, void (*free_item)(void *item)); /* leaves it empty; FREE_ITEM may be NULL */

/* The body may remove items, and must not add any. */
#define SET_FOREACH(item, set) for (size_t position_##item = 0; ((item) = set_next((set), &position_##item));)

/* Stable between runs and releases, since hashes of templates are stored. */
uint64_t hash_bytes(const void *bytes, size_t size);
