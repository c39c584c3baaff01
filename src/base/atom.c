#include "base/atom.h"

#include <string.h>

#include "base/set.h"

typedef struct Entry {
    struct Entry *next;
    uint32_t hash, references, size;
    char bytes[];
} Entry;

static struct {
    Entry **buckets;
    size_t capacity, count;
} table;

static Entry *entry_of(Atom atom) {
    return CONTAINER_OF(atom, Entry, bytes);
}

static Entry **bucket_of(uint32_t hash) {
    return &table.buckets[hash & (table.capacity - 1)];
}

static void link_entry(Entry *entry) {
    Entry **bucket = bucket_of(entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(void) {
    CLEANUP_FREE Entry **old = table.buckets;
    size_t old_capacity = table.capacity;

    table.capacity = MAX(old_capacity * 2, 256);
    table.buckets = xcalloc(table.capacity, sizeof(Entry *));
    for (size_t i = 0; i < old_capacity; i++)
        for (Entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(entry);
        }
}

Atom atom_get_bytes(const void *bytes, size_t size) {
    if (size == 0)
        return NULL;
    if (table.count >= table.capacity)
        grow();

    uint32_t hash = (uint32_t)hash_bytes(bytes, size);
    for (Entry *entry = *bucket_of(hash); entry; entry = entry->next)
        if (entry->hash == hash && entry->size == size && memcmp(entry->bytes, bytes, size) == 0)
            return atom_ref(entry->bytes);

    Entry *entry = xmalloc(MAX(offsetof(Entry, bytes) + size + 1, sizeof(Entry)));
    entry->hash = hash;
    entry->references = 1;
    entry->size = (uint32_t)size;
    memcpy(entry->bytes, bytes, size);
    entry->bytes[size] = '\0';
    link_entry(entry);
    table.count++;
    return entry->bytes;
}

Atom atom_get(const char *text) {
    return text ? atom_get_bytes(text, strlen(text)) : NULL;
}

Atom atom_ref(Atom atom) {
    if (atom)
        entry_of(atom)->references++;
    return atom;
}

void atom_unref(Atom atom) {
    if (!atom || --entry_of(atom)->references > 0)
        return;

    Entry *entry = entry_of(atom);
    Entry **link = bucket_of(entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    free(entry);
    table.count--;
}

void atom_set(Atom *slot, const char *text) {
    Atom old = *slot;
    *slot = atom_get(text);
    atom_unref(old);
}

size_t atom_count(void) {
    return table.count;
}

bool labels_next(const char **cursor, const char **key, const char **value) {
    if (!*cursor || !**cursor)
        return false;
    *key = *cursor;
    *value = *key + strlen(*key) + 1;
    *cursor = *value + strlen(*value) + 1;
    return true;
}

const char *labels_get(Labels labels, const char *key) {
    const char *name, *value;
    while (labels_next(&labels, &name, &value))
        if (strcmp(name, key) == 0)
            return value;
    return NULL;
}
