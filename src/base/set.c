#include "base/set.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/uid.h"

/* Marks a removed item. Nothing moves on removal, which is what lets a loop remove as it goes. */
static char tombstone;

uint64_t hash_bytes(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

static bool is_item(const void *slot) {
    return slot && slot != &tombstone;
}

static const void *key_of(const Set *set, const void *item) {
    return set->key == SET_BY_UID ? item : *(const char *const *)item;
}

static bool has_key(const Set *set, const void *item, const void *key) {
    const void *own = key_of(set, item);
    return set->key == SET_BY_UID ? memcmp(own, key, sizeof(Uid)) == 0 : strcmp(own, key) == 0;
}

/* Seeded with the capacity: with one order for all sizes, copying a set into a growing one would be quadratic. */
static size_t home_of(const Set *set, const void *key) {
    size_t size = set->key == SET_BY_UID ? sizeof(Uid) : strlen(key);
    return XXH3_64bits_withSeed(key, size, set->capacity) & (set->capacity - 1);
}

static void **find(const Set *set, const void *key) {
    if (set->count == 0 || !key)
        return NULL;
    for (size_t i = home_of(set, key); set->slots[i]; i = (i + 1) & (set->capacity - 1))
        if (is_item(set->slots[i]) && has_key(set, set->slots[i], key))
            return &set->slots[i];
    return NULL;
}

static void insert(Set *set, void *item) {
    size_t i = home_of(set, key_of(set, item));
    while (is_item(set->slots[i]))
        i = (i + 1) & (set->capacity - 1);
    set->used += !set->slots[i];
    set->count++;
    set->slots[i] = item;
}

/* Sized by what is left, so it also drops tombstones and shrinks. */
static void rebuild(Set *set) {
    Set old = *set;

    *set = (Set){ .key = old.key, .capacity = 4 };
    while (set->capacity < old.count * 2)
        set->capacity *= 2;
    set->slots = xcalloc(set->capacity, sizeof(void *));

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

    void *item = *slot;
    *slot = &tombstone;
    set->count--;
    return item;
}

void *set_next(const Set *set, size_t *position) {
    while (*position < set->capacity) {
        void *slot = set->slots[(*position)++];
        if (is_item(slot))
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
