#include "base/heap.h"

#include "base/memory.h"

/* Positions count from 1: the children of P are 2P and 2P + 1. */
static Deadline *at_position(const Heap *heap, size_t position) {
    return heap->items[position - 1];
}

static void place(Heap *heap, Deadline *deadline, size_t position) {
    heap->items[position - 1] = deadline;
    deadline->position = position;
}

static bool earlier(const Deadline *a, const Deadline *b) {
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

/* Moves the gap at POSITION up or down until DEADLINE fits in it. */
static void settle(Heap *heap, Deadline *deadline, size_t position) {
    for (; position > 1 && earlier(deadline, at_position(heap, position / 2)); position /= 2)
        place(heap, at_position(heap, position / 2), position);

    while (position * 2 <= heap->count) {
        size_t child = position * 2;
        if (child < heap->count && earlier(at_position(heap, child + 1), at_position(heap, child)))
            child++;
        if (!earlier(at_position(heap, child), deadline))
            break;
        place(heap, at_position(heap, child), position);
        position = child;
    }
    place(heap, deadline, position);
}

static void dequeue(Heap *heap, Deadline *deadline) {
    Deadline *last = at_position(heap, heap->count);
    heap->count--;
    if (last != deadline)
        settle(heap, last, deadline->position);
    deadline->position = 0;
}

void heap_set(Heap *heap, Deadline *deadline, Usec at) {
    /* Setting the same time again does not change its order among equals. */
    if (deadline->position > 0 && deadline->at == at)
        return;

    deadline->at = at;
    if (at == NEVER) {
        if (deadline->position > 0)
            dequeue(heap, deadline);
        return;
    }

    if (deadline->position == 0) {
        if (heap->count == heap->capacity) {
            heap->capacity = MAX(heap->capacity * 2, 16);
            heap->items = xrealloc(heap->items, heap->capacity * sizeof(Deadline *));
        }
        deadline->position = ++heap->count;
    }
    deadline->order = heap->order++;
    settle(heap, deadline, deadline->position);
}

Deadline *heap_first(const Heap *heap) {
    return heap->count > 0 ? heap->items[0] : NULL;
}

void heap_done(Heap *heap) {
    free(heap->items);
    *heap = (Heap){ 0 };
}
