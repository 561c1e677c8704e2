#include "agent/runtime/volumes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

enum { DIRECTORY = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

bool volume_next(char **list, const char *work_dir, struct volume_place *volume)
{
    volume->root = text_or(strsep(list, "\n"), work_dir);
    volume->beneath = strsep(list, "\n");
    volume->link = strsep(list, "\n");
    const char *options = text_or(strsep(list, "\n"), "");
    volume->is_read_only = text_lists(options, "ro");
    volume->may_claim = !text_lists(options, "noclaim");
    return *list != NULL;
}

static int open_child(int parent, const char *name, bool is_last, bool create)
{
    /* Users only pass through the directories above the volume's own. */
    mode_t mode = is_last ? 0700 : 0711;
    bool is_new = create && mkdirat(parent, name, mode) == 0;
    if (create && !is_new && errno != EEXIST)
        return -1;
    int fd = openat(parent, name, DIRECTORY | O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || ((!is_new || fchmod(fd, mode) == 0) && fstat(fd, &status) == 0 &&
                   (is_last || status.st_uid == geteuid())))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

int volume_open(const struct volume_place *volume, bool create, struct error *err)
{
    AUTO_FREE char *parts = xstrdup(volume->beneath);
    int fd = open(volume->root, DIRECTORY);
    int problem = errno;
    for (char *rest = *parts ? parts + 1 : NULL; fd >= 0 && rest;) {
        AUTO_CLOSE int parent = fd;
        const char *name = strsep(&rest, "/");
        fd = open_child(parent, name, !rest, create);
        problem = errno;
    }
    return fd < 0 ? error_sys(err, problem, "open the volume %s%s", volume->root, volume->beneath)
                  : fd;
}
