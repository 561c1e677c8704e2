#include "common/base/error_line.h"

#include "common/base/text.h"

static const char PREFIX[] = "line ";

unsigned line_at(const char *text, size_t offset)
{
    unsigned line = 1;
    for (size_t at = 0; at < offset; at++)
        line += text[at] == '\n';
    return line;
}

int line_blame(struct error *err, unsigned line)
{
    return error_wrap(err, "%s%u", PREFIX, line);
}

unsigned line_take(struct error *err, size_t offset)
{
    if (offset > strlen(err->text) || !text_starts_with(err->text + offset, PREFIX))
        return 0;
    char *rest;
    unsigned line = (unsigned)strtoul(err->text + offset + strlen(PREFIX), &rest, 10);
    if (!text_starts_with(rest, ": "))
        return 0;
    memmove(err->text + offset, rest + 2, strlen(rest + 2) + 1);
    return line;
}

int line_blame_file(struct error *err, const char *path)
{
    unsigned line = line_take(err, 0);
    return line ? error_wrap(err, "%s:%u", path, line) : error_wrap(err, "%s", path);
}

int lines_check_utf8(const char *text, struct error *err)
{
    for (size_t at = 0, length; text[at]; at += length + (text[at + length] == '\n')) {
        length = strcspn(text + at, "\n");
        if (text_is_valid(text + at, length))
            continue;
        error_set(err, "the text is not valid UTF-8");
        return strchr(text, '\n') ? line_blame(err, line_at(text, at)) : -1;
    }
    return 0;
}
