/* An error that carries its cause. The failing call names the object, each caller adds its
 * purpose, and whoever handles it reports it, once. The text is always valid UTF-8, so it can go
 * into a message. Every function returns -1, for `return error_set(...)`. */
#pragma once

#include "common/base/alloc.h"

struct error {
    int sys; /* the errno behind it, or 0 */
    char text[1020];
};

int error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_sys(struct error *err, int sys, const char *format, ...) PRINTF_LIKE(3, 4);
int error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
