/* Allocation that aborts on failure, and releases that are tied to a scope. No allocation here
 * returns NULL for want of memory, so bound a size that comes from a peer first. The caller frees
 * every result. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define UNUSED __attribute__((unused))

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointed_to)
#define AUTO_CLOSE AUTO(close_if_open)

/* Makes a heap copy of a struct literal: NEW(struct point, .x = 1). */
#define NEW(type, ...) ((type *)xmemdup(&(type){ __VA_ARGS__ }, sizeof(type)))

void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *memory, size_t count, size_t size);
void *xmemdup(const void *memory, size_t size);
char *xstrdup(const char *text); /* NULL for NULL */
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* Frees *slot and stores a copy of `text`, which may be NULL or *slot itself. */
void replace_string(char **slot, const char *text);

/* AUTO_FREE and AUTO_CLOSE call these. */
void free_pointed_to(void *pointer);
void close_if_open(int *fd); /* leaves -1 */
