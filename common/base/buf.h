/* A growing array of bytes, which is always followed by a NUL. The buffer owns `data`, and adding
 * to it may move that. A zeroed struct is empty. */
#pragma once

#include "common/base/alloc.h"

struct buf {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUF AUTO(buf_free)

void buf_add(struct buf *buf, const void *data, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds `separator` unless the buffer is empty. */
void buf_separate(struct buf *buf, const char *separator);
/* Adds `length` bytes for the caller to fill. */
void *buf_extend(struct buf *buf, size_t length);
void buf_truncate(struct buf *buf, size_t length);
void buf_drop_front(struct buf *buf, size_t length);
const char *buf_text(const struct buf *buf); /* never NULL */
char *buf_take(struct buf *buf);             /* the caller frees it; leaves the buffer empty */
void buf_free(struct buf *buf);
