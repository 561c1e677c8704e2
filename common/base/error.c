#include "common/base/error.h"

#include <stdio.h>

#include "common/base/text.h"

#define LINE_FORMAT "line %u"

static const char SEPARATOR[] = ": ";

static size_t compose(struct error *err, const char *cause, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

/* Returns where the cause begins in the new text. */
static size_t compose(struct error *err, const char *cause, const char *format, va_list args)
{
    /* Built apart, because the arguments may point into `err`. */
    char text[sizeof(err->text)];
    size_t room = *cause ? sizeof(text) / 2 : sizeof(text);
    vsnprintf(text, room, format, args);
    size_t length = strlen(text);
    if (*cause)
        snprintf(text + length, sizeof(text) - length, "%s%s", SEPARATOR, cause);
    text_repair(text);
    memcpy(err->text, text, strlen(text) + 1);
    err->flag = NULL;
    return length + strlen(SEPARATOR);
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->sys = 0;
    err->line = err->line_offset = 0;
    return -1;
}

int error_sys(struct error *err, int sys, const char *format, ...)
{
    char space[128];
    va_list args;
    va_start(args, format);
    compose(err, strerror_r(sys, space, sizeof(space)), format, args);
    va_end(args);
    err->sys = sys;
    err->line = err->line_offset = 0;
    return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->line_offset += (unsigned)compose(err, err->text, format, args);
    va_end(args);
    return -1;
}

int error_at_line(struct error *err, unsigned line)
{
    error_wrap(err, LINE_FORMAT, line);
    err->line = line;
    err->line_offset = 0;
    return -1;
}

unsigned error_take_line(struct error *err)
{
    unsigned line = err->line;
    if (!line)
        return 0;
    err->line = 0;
    size_t start = err->line_offset;
    size_t end = start + (size_t)snprintf(NULL, 0, LINE_FORMAT "%s", line, SEPARATOR);
    size_t length = strlen(err->text);
    /* Long purposes may have pushed it off the end. */
    if (end <= length)
        memmove(err->text + start, err->text + end, length - end + 1);
    return line;
}

int error_in_file(struct error *err, const char *path)
{
    unsigned line = error_take_line(err);
    return line ? error_wrap(err, "%s:%u", path, line) : error_wrap(err, "%s", path);
}

int error_unless_utf8(const char *text, struct error *err)
{
    for (size_t at = 0, end = strlen(text); at < end;) {
        size_t length = strcspn(text + at, "\n");
        if (!text_is_valid(text + at, length)) {
            error_set(err, "the text is not valid UTF-8");
            return strchr(text, '\n') ? error_at_line(err, text_line_at(text, at)) : -1;
        }
        at += length + 1;
    }
    return 0;
}

int error_in_flag(struct error *err, const char *flag)
{
    error_wrap(err, "--%s", flag);
    err->flag = flag;
    return -1;
}

int error_about_flag(struct error *err, const char *flag, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *rest = xvasprintf(format, args);
    va_end(args);
    error_set(err, "--%s%s", flag, rest);
    err->flag = flag;
    return -1;
}
