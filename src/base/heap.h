/* heap.h: a queue of deadlines, earliest first, and first come among equals. */
#pragma once

#include <stddef.h>

#include "base/clock.h"

/* Embedded in its owner. Zero is not queued. */
typedef struct Deadline {
    Usec at;
    uint64_t order;
    size_t position;
} Deadline;

typedef struct Heap {
    Deadline **items;
    size_t count, capacity;
    uint64_t order;
} Heap;

void heap_set(Heap *heap, Deadline *deadline, Usec at); /* adds or moves it; NEVER removes it */
Deadline *heap_first(const Heap *heap);
void heap_done(Heap *heap);
