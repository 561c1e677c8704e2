#include "common/base/memory_limit.h"

#include <pthread.h>
#include <sys/resource.h>

#include "common/base/file.h"
#include "common/base/text.h"

static size_t cgroup_limit = SIZE_MAX;

/* A limit on any ancestor binds too. This shortens `group`. */
static void read_limits_above(const char *root, char *group, const char *knob)
{
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        struct error ignored;
        AUTO_FREE char *path = xasprintf("%s%s/%s", root, group, knob);
        AUTO_FREE char *text = file_read_text(path, &ignored);
        size_t limit = text ? strtoull(text, NULL, 10) : 0;
        if (limit)
            cgroup_limit = MIN(cgroup_limit, limit);
    }
}

static void read_cgroup_limit(void)
{
    struct error ignored;
    AUTO_FREE char *groups = file_read_text("/proc/self/cgroup", &ignored);
    for (char *rest = groups; rest;) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (group && !*controllers)
            read_limits_above("/sys/fs/cgroup", group, "memory.max");
        else if (group && text_lists(controllers, "memory"))
            read_limits_above("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
    }
}

size_t memory_limit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_cgroup_limit);
    struct rlimit data = { .rlim_cur = RLIM_INFINITY };
    struct rlimit address_space = { .rlim_cur = RLIM_INFINITY };
    getrlimit(RLIMIT_DATA, &data);
    getrlimit(RLIMIT_AS, &address_space);
    return MIN(cgroup_limit, MIN(data.rlim_cur, address_space.rlim_cur));
}
