/* An arena is memory that is released all at once, such as a message and everything that it points
 * to. It owns all that these functions return, until arena_free. A zeroed struct is empty. */
#pragma once

#include "common/base/alloc.h"

struct arena {
    struct arena_block *blocks;
    char *next;     /* the free part of the current block */
    size_t left;    /* the size of that part */
    size_t refills; /* how often the current block has been replaced */
    size_t size;    /* of all its blocks */
};

/* An arena that has grown this large goes on in blocks of this size. */
enum { ARENA_HUGE_BLOCK_SIZE = 1 << 20 };

#define AUTO_ARENA AUTO(arena_free)

void *arena_alloc(struct arena *arena, size_t size); /* not zeroed */
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *text); /* NULL for NULL */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
/* Moves all that `from` holds into `arena`. */
void arena_absorb(struct arena *arena, struct arena *from);
void arena_free(struct arena *arena);

/* Appends to an array that only this macro has grown, starting from NULL and 0. */
#define ARENA_APPEND(arena, array, count, item)                                  \
    do {                                                                         \
        (array) = arena_grow(arena, array, count, sizeof(__typeof__(*(array)))); \
        (array)[count] = (item);                                                 \
        (count)++;                                                               \
    } while (0)

/* Returns `array`, or a larger copy of it, with room for one more item of `size` bytes. */
void *arena_grow(struct arena *arena, void *array, size_t count, size_t size);
