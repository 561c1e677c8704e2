/* Standard base64 (RFC 4648), for bytes in JSON. The caller owns every buffer. */
#pragma once

#include "common/base/buf.h"

void base64_encode(struct buf *out, const uint8_t *data, size_t length);
/* Padding is optional and white space is skipped. `out` has room for `length` bytes.
 * Returns how many it wrote, or -1. */
ptrdiff_t base64_decode(uint8_t *out, const char *text, size_t length);
