#include "tools/masterctl/lib/whole_lines.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { MOST_IN_MEMORY = 256 * KIB };

/* Returns -1 if none can be made. */
static int create_temporary_file(void)
{
    AUTO_FREE char *path = xasprintf("%s/masterctl-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    return file;
}

/* What the file does not take stays in memory. */
static void spool(struct unfinished_line *line)
{
    int file = line->spooled ? line->file : create_temporary_file();
    ssize_t put = pwrite(file, line->rest.data, line->rest.length, line->spooled);
    if (put > 0) {
        line->file = file;
        line->spooled += put;
        buf_drop_front(&line->rest, (size_t)put);
    } else if (!line->spooled) {
        close_if_open(&file);
    }
}

static int write_beginning(int fd, const struct unfinished_line *line)
{
    char chunk[64 * KIB];
    for (off_t at = 0; at < line->spooled;) {
        errno = EIO;
        ssize_t got = pread(line->file, chunk, sizeof(chunk), at);
        if (got <= 0 || write_all(fd, chunk, (size_t)got) < 0)
            return -1;
        at += got;
    }
    return 0;
}

int whole_lines_write(int fd, struct unfinished_line *line, const struct buf *data, bool is_last)
{
    const char *text = buf_text(data);
    const char *newline = memrchr(text, '\n', data->length);
    size_t whole = newline ? (size_t)(newline - text) + 1 : 0;
    if (whole) {
        buf_add(&line->rest, text, whole);
        if (write_beginning(fd, line) < 0 || write_all(fd, line->rest.data, line->rest.length) < 0)
            return -1;
        whole_lines_free(line);
    }
    buf_add(&line->rest, text + whole, data->length - whole);
    if (is_last && (line->spooled || line->rest.length))
        return whole_lines_write(fd, line, &(struct buf){ .data = (char[]){ "\n" }, .length = 1 },
                                 false);
    if (line->rest.length > MOST_IN_MEMORY)
        spool(line);
    return 0;
}

void whole_lines_free(struct unfinished_line *line)
{
    if (line->spooled)
        close(line->file);
    line->spooled = 0;
    buf_free(&line->rest);
}
