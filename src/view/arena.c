#include "view/arena.h"

void arena_init(Arena *arena) {
    arena->next = arena->first;
    arena->end = arena->first + sizeof arena->first;
    arena->blocks = NULL;
    arena->n_blocks = 0;
    arena->taken = 0;
}

void arena_done(Arena *arena) {
    ARRAY_FOREACH(block, arena->blocks, arena->n_blocks)
        free(*block);
    free(arena->blocks);
}

void *arena_take(Arena *arena, size_t size) {
    size = roundup(size, sizeof(uint64_t));
    if (size > (size_t)(arena->end - arena->next)) {
        size_t capacity = MAX(size, sizeof arena->first);
        char *block = xmalloc(capacity);
        *APPEND(arena->blocks, arena->n_blocks) = block;
        arena->next = block;
        arena->end = block + capacity;
    }
    arena->taken += size;
    arena->next += size;
    return arena->next - size;
}
