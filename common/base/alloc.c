#include "common/base/alloc.h"

#include <stdio.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    /* glibc's calloc bypasses its per-thread cache, so small blocks come from malloc. The barrier
     * keeps the compiler from turning malloc and memset back into calloc. */
    enum { SMALL = 1024 };
    if (count > SMALL || size > SMALL || count * size > SMALL)
        return checked(calloc(count ? count : 1, size));
    void *memory = xmalloc(count * size);
    __asm__ volatile("" : : "r"(memory) : "memory");
    return memset(memory, 0, count * size);
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size));
}

void *xmemdup(const void *memory, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    return checked(length < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

void replace_string(char **slot, const char *text)
{
    char *copy = xstrdup(text);
    free(*slot);
    *slot = copy;
}

void free_pointed_to(void *pointer)
{
    free(*(void **)pointer);
}

void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
