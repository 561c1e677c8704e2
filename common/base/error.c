#include "common/base/error.h"

#include <stdio.h>

#include "common/base/text.h"

static void compose(struct error *err, const char *cause, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

static void compose(struct error *err, const char *cause, const char *format, va_list args)
{
    /* Built apart, because the arguments may point into `err`. */
    char text[sizeof(err->text)];
    size_t room = *cause ? sizeof(text) / 2 : sizeof(text);
    vsnprintf(text, room, format, args);
    size_t length = strlen(text);
    if (*cause)
        snprintf(text + length, sizeof(text) - length, ": %s", cause);
    text_repair(text);
    memcpy(err->text, text, strlen(text) + 1);
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->sys = 0;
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
    return -1;
}

int error_wrap(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->text, format, args);
    va_end(args);
    return -1;
}
