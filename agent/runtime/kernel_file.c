#include "agent/runtime/kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/text.h"

int kernel_file_open(const char *directory, const char *name, int flags)
{
    errno = ENOENT;
    if (!directory)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    return open(path, flags | O_CLOEXEC);
}

int kernel_file_write(const char *directory, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvasprintf(format, args);
    va_end(args);
    AUTO_CLOSE int fd = kernel_file_open(directory, name, O_WRONLY);
    return fd < 0 || write(fd, value, strlen(value)) < 0 ? -1 : 0;
}

int kernel_file_read(struct buf *out, const char *directory, const char *name)
{
    AUTO_CLOSE int fd = kernel_file_open(directory, name, O_RDONLY);
    char chunk[1024];
    for (ssize_t got; fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0;)
        buf_add(out, chunk, (size_t)got);
    return fd < 0 ? -1 : 0;
}

int64_t kernel_file_number(const char *directory, const char *name, const char *key)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_FREE char *wanted = xasprintf("\n%s%s", text_or(key, ""), key ? " " : "");
    buf_putc(&text, '\n');
    const char *at =
        kernel_file_read(&text, directory, name) == 0 ? strstr(text.data, wanted) : NULL;
    if (!at)
        return -1;
    at += strlen(wanted);
    int64_t value = strtoll(at, NULL, 10);
    /* Version 1 of cgroups says "no limit" with the largest whole number of pages. */
    return text_starts_with(at, "max") || value > INT64_MAX / 2 ? INT64_MAX : value;
}
