#include "agent/helpers/fetch/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/helpers/fetch/progress.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/uri.h"

enum { COPY_STEP = 256 * KIB };

/* Returns the directory that is to hold `path`, with any file of that name removed from it. */
static int clear_place(const char *path, struct error *err)
{
    if (path_is_task_output(path))
        return error_set(err, "%s is where the task's output goes", path);
    AUTO_FREE char *copy = xstrdup(path);
    AUTO_CLOSE int directory = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *rest = copy;
    while (strchr(rest, '/')) {
        const char *part = text_or(strsep(&rest, "/"), ".");
        if (text_equal(part, ".."))
            return error_set(err, "%s is outside the sandbox", path);
        mkdirat(directory, part, 0755);
        int next = openat(directory, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return error_sys(err, errno, "enter '%s' on the way to %s", part, path);
        close(directory);
        directory = next;
    }
    unlinkat(directory, rest, 0);
    int result = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    return result < 0 ? error_sys(err, errno, "open the sandbox") : result;
}

int files_move(const char *from, const char *path, struct error *err)
{
    AUTO_CLOSE int directory = clear_place(path, err);
    if (directory < 0)
        return -1;
    if (renameat(AT_FDCWD, from, directory, basename(path)) < 0)
        return error_sys(err, errno, "move it into the sandbox");
    return 0;
}

int files_create(const char *path, struct error *err)
{
    AUTO_CLOSE int directory = clear_place(path, err);
    if (directory < 0)
        return -1;
    int fd = openat(directory, basename(path), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0)
        return fd;
    /* As in Mesos, a name that comes from a URL keeps the query, which may be a secret. */
    return error_sys(err, errno, "create %.*s%s in the sandbox%s", (int)strcspn(path, "?"), path,
                     strchr(path, '?') ? "?..." : "",
                     errno == ENAMETOOLONG ? " (an output_file, or as=NAME, would name it)" : "");
}

int files_copy(int from, int to, struct error *err)
{
    struct stat status;
    AUTO_FREE char *chunk = xmalloc(COPY_STEP);
    if (fstat(from, &status) < 0)
        return error_sys(err, errno, "read it");
    lseek(from, 0, SEEK_SET);
    for (int64_t done = 0;;) {
        ssize_t got = read(from, chunk, COPY_STEP);
        if (got < 0)
            return error_sys(err, errno, "read it");
        if (got == 0)
            break;
        if (write_all(to, chunk, (size_t)got) < 0)
            return error_sys(err, errno, "write the copy");
        done += got;
        progress_update(done, status.st_size);
    }
    if (fchmod(to, (status.st_mode & 0755) | S_IRUSR | S_IWUSR) < 0)
        return error_sys(err, errno, "set the copy's permissions");
    return 0;
}
