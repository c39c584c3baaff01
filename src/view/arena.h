/* arena.h: memory that is handed out in order and freed at once. An ordinary object fits in the part on the stack. */
#pragma once

#include <stdalign.h>

#include "base/memory.h"

typedef struct Arena {
    char *next, *end;
    void **blocks;
    size_t n_blocks;
    size_t taken; /* bytes */
    alignas(max_align_t) char first[64 * 1024];
} Arena;

void arena_init(Arena *arena);
void arena_done(Arena *arena);
void *arena_take(Arena *arena, size_t size);
