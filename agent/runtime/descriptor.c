#include "agent/runtime/descriptor.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/alloc.h"

int descriptor_open(int directory, const char *path, uint64_t flags, uint64_t resolve)
{
    struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = resolve };
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

char *descriptor_path(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}
