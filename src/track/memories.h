/* memories.h: one struct for each object, found by its UID, and kept as notes in the store. */
#pragma once

#include "base/set.h"
#include "model/fields.h"
#include "store/notes.h"

typedef struct MemoryType {
    size_t size;         /* of a struct that starts with its Uid */
    const char *topic;   /* NULL if it is never saved */
    const Field *fields; /* their keys are part of the database format */
} MemoryType;

typedef struct Memories {
    const MemoryType *type;
    Store *store;
    const char *cluster;
    Set items;
} Memories;

int memories_load(Memories *memories);
void memories_done(Memories *memories);
void *memories_ensure(Memories *memories, Uid uid);             /* adds a zeroed one if there is none */
void memories_save(const Memories *memories, const void *item); /* with the next commit */
void memories_remove(Memories *memories, Uid uid, bool saved);  /* SAVED: it may have a note */
