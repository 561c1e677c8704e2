#include "common/base/arena.h"

#include <stdalign.h>

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char data[];
};

/* The first blocks are of a size and number that glibc keeps in its per-thread cache. */
enum { BLOCK_SIZE = 1008, SMALL_BLOCKS = 6, LARGE_BLOCK_SIZE = 32000, FIRST_CAPACITY = 4 };

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = xmalloc(sizeof(*block) + size);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size += size;
    return block->data;
}

static size_t next_block_size(struct arena *arena)
{
    arena->refills++;
    if (arena->refills <= SMALL_BLOCKS)
        return BLOCK_SIZE;
    return arena->size < ARENA_HUGE_BLOCK_SIZE ? LARGE_BLOCK_SIZE : ARENA_HUGE_BLOCK_SIZE;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (MAX(size, 1) + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > BLOCK_SIZE / 2)
        return add_block(arena, size);
    if (size > arena->left) {
        arena->left = next_block_size(arena);
        arena->next = add_block(arena, arena->left);
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    return arena_strdup(arena, text);
}

/* The capacity is not stored: it is the next power of two. */
void *arena_grow(struct arena *arena, void *array, size_t count, size_t size)
{
    if (count == 0)
        return arena_alloc(arena, FIRST_CAPACITY * size);
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return array;
    return memcpy(arena_alloc(arena, 2 * count * size), array, count * size);
}

void arena_absorb(struct arena *arena, struct arena *from)
{
    while (from->blocks) {
        struct arena_block *block = from->blocks;
        from->blocks = block->next;
        block->next = arena->blocks;
        arena->blocks = block;
    }
    arena->size += from->size;
    *from = (struct arena){ 0 };
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){ 0 };
}
