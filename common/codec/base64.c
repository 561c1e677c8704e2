#include "common/codec/base64.h"

#include <ctype.h>

static const char ALPHABET[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buf *out, const uint8_t *data, size_t length)
{
    char *text = buf_extend(out, (length + 2) / 3 * 4);
    for (size_t at = 0; at < length; at += 3) {
        size_t have = MIN(3, length - at);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < have ? data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *text++ = (char)(i <= have ? ALPHABET[bits >> (18 - 6 * i) & 63] : '=');
    }
}

static int digit_value(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    if (c == '+')
        return 62;
    return c == '/' ? 63 : -1;
}

ptrdiff_t base64_decode(uint8_t *out, const char *text, size_t length)
{
    ptrdiff_t written = 0;
    uint32_t bits = 0;
    unsigned count = 0;
    bool padded = false;
    for (size_t at = 0; at < length; at++) {
        int digit = digit_value(text[at]);
        padded |= text[at] == '=';
        if (digit < 0 && (text[at] == '=' || isspace((unsigned char)text[at])))
            continue;
        if (digit < 0 || padded)
            return -1;
        bits = bits << 6 | (uint32_t)digit;
        count += 6;
        if (count >= 8) {
            count -= 8;
            out[written++] = (uint8_t)(bits >> count);
        }
    }
    return count == 6 ? -1 : written;
}
