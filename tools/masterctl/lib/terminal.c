#include "tools/masterctl/lib/terminal.h"

#include "common/base/text.h"

enum { MAX_COLOUR_LENGTH = 40, MAX_CHARACTER_LENGTH = 4 };

/* Returns the length of a colour sequence at `text`; 0 if it is none; -1 if it is too early to
 * tell. */
static int colour_length(const char *text, size_t length)
{
    if (text[0] != '\x1b' || (length > 1 && text[1] != '['))
        return 0;
    size_t end = length > 1 ? 2 + strspn(text + 2, "0123456789;:") : 1;
    if (end > MAX_COLOUR_LENGTH)
        return 0;
    if (end == length)
        return -1;
    return text[end] == 'm' ? (int)end + 1 : 0;
}

void terminal_filter(struct buf *in, struct buf *out, bool at_end)
{
    size_t at = 0;
    while (at < in->length) {
        const char *text = in->data + at;
        size_t left = in->length - at;
        uint32_t code;
        size_t size = utf8_decode(text, left, &code);
        int colour = colour_length(text, left);
        if (!at_end && (colour < 0 || (!size && left < MAX_CHARACTER_LENGTH)))
            break;
        size = colour > 0 ? (size_t)colour : MAX(size, 1);
        if (colour > 0 || *text == '\n' || *text == '\r' || *text == '\t')
            buf_add(out, text, size);
        else
            text_escape(out, text, size);
        at += size;
    }
    buf_drop_front(in, at);
}
