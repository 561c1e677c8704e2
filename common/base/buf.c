#include "common/base/buf.h"

#include <assert.h>

void *buf_extend(struct buf *buf, size_t length)
{
    size_t needed = buf->length + length + 1;
    if (needed > buf->capacity) {
        buf->capacity = MAX(needed + 63, buf->capacity * 2);
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
    }
    char *added = buf->data + buf->length;
    buf->length += length;
    buf->data[buf->length] = '\0';
    return added;
}

void buf_add(struct buf *buf, const void *data, size_t length)
{
    if (length)
        memcpy(buf_extend(buf, length), data, length);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c)
{
    *(char *)buf_extend(buf, 1) = c;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    buf_puts(buf, text);
}

void buf_separate(struct buf *buf, const char *separator)
{
    if (buf->length)
        buf_puts(buf, separator);
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length >= buf->length)
        return;
    buf->length = length;
    buf->data[length] = '\0';
}

void buf_drop_front(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    if (!length)
        return;
    memmove(buf->data, buf->data + length, buf->length - length);
    buf_truncate(buf, buf->length - length);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){ 0 };
    return text;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){ 0 };
}
