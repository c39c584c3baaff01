#include "base/set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/uid.h"

/* Each slot has a byte that tells its state, or else some bits of its item's hash. A search reads only the items whose
 * byte matches, and so misses the CPU's cache less. Nothing moves on removal, which lets a loop remove as it goes. */
enum {
    TAG_EMPTY,
    TAG_REMOVED,
    TAG_ITEM = 0x80,
};

uint64_t hash_bytes(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

static uint8_t *tags_of(const Set *set) {
    return (uint8_t *)(set->slots + set->capacity);
}

static uint8_t tag_of(uint64_t hash) {
    return (uint8_t)(hash >> 56) | TAG_ITEM;
}

static const void *key_of(const Set *set, const void *item) {
    return set->key == SET_BY_UID ? item : *(const char *const *)item;
}

static bool has_key(const Set *set, const void *item, const void *key) {
    const void *own = key_of(set, item);
    return set->key == SET_BY_UID ? memcmp(own, key, sizeof(Uid)) == 0 : strcmp(own, key) == 0;
}

/* Seeded with the capacity: with one order for all sizes, copying a set into a growing one would be quadratic. */
static uint64_t hash_key(const Set *set, const void *key) {
    size_t size = set->key == SET_BY_UID ? sizeof(Uid) : strlen(key);
    return XXH3_64bits_withSeed(key, size, set->capacity);
}

static void **find(const Set *set, const void *key) {
    if (set->count == 0 || !key)
        return NULL;
    uint64_t hash = hash_key(set, key);
    const uint8_t *tags = tags_of(set);
    for (size_t i = hash & (set->capacity - 1); tags[i] != TAG_EMPTY; i = (i + 1) & (set->capacity - 1))
        if (tags[i] == tag_of(hash) && has_key(set, set->slots[i], key))
            return &set->slots[i];
    return NULL;
}

static void insert(Set *set, void *item) {
    uint64_t hash = hash_key(set, key_of(set, item));
    uint8_t *tags = tags_of(set);
    size_t i = hash & (set->capacity - 1);
    while (tags[i] & TAG_ITEM)
        i = (i + 1) & (set->capacity - 1);
    set->used += tags[i] == TAG_EMPTY;
    set->count++;
    set->slots[i] = item;
    tags[i] = tag_of(hash);
}

/* Sized by what is left, so it also drops removed slots and shrinks. */
static void rebuild(Set *set) {
    Set old = *set;

    *set = (Set){ .key = old.key, .capacity = 4 };
    while (set->capacity < old.count * 2)
        set->capacity *= 2;
    set->slots = xcalloc(set->capacity, sizeof(void *) + sizeof(uint8_t));

    void *item;
    SET_FOREACH(item, &old)
        insert(set, item);
    free(old.slots);
}

void *set_get(const Set *set, const void *key) {
    void **slot = find(set, key);
    return slot ? *slot : NULL;
}

void *set_put(Set *set, void *item) {
    void **slot = find(set, key_of(set, item));
    if (slot) {
        void *replaced = *slot;
        *slot = item;
        return replaced;
    }

    if (set->used * 4 >= set->capacity * 3)
        rebuild(set);
    insert(set, item);
    return NULL;
}

void *set_remove(Set *set, const void *key) {
    void **slot = find(set, key);
    if (!slot)
        return NULL;

    tags_of(set)[slot - set->slots] = TAG_REMOVED;
    set->count--;
    return MOVE(*slot);
}

void *set_next(const Set *set, size_t *position) {
    while (*position < set->capacity) {
        void *slot = set->slots[(*position)++];
        if (slot)
            return slot;
    }
    return NULL;
}

void set_done(Set *set, void (*free_item)(void *item)) {
    /* Emptied first, so that FREE_ITEM may look at the set. */
    Set old = *set;
    *set = (Set){ .key = old.key };

    void *item;
    if (free_item)
        SET_FOREACH(item, &old)
            free_item(item);
    free(old.slots);
}
