#include "agent/config/podman.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/model/container_info.h"

static const char *search(const char *name, struct arena *arena)
{
    if (strchr(name, '/')) {
        AUTO_FREE char *whole = realpath(name, NULL);
        return whole && access(whole, X_OK) == 0 ? arena_strdup(arena, whole) : NULL;
    }
    for (char *rest = arena_strdup(arena, text_or(getenv("PATH"), "/usr/bin")); rest;) {
        const char *directory = strsep(&rest, ":");
        const char *path = arena_printf(arena, "%s/%s", directory, name);
        if (*directory == '/' && access(path, X_OK) == 0)
            return path;
    }
    errno = ENOENT;
    return NULL;
}

int podman_find(struct image_settings *images, const char *named, struct arena *arena,
                struct error *err)
{
    bool is_off = text_equal(named, "none");
    const char *path = is_off ? NULL : search(text_or(named, "podman"), arena);
    if (named && !is_off && !path)
        return error_sys(err, errno, "%s", named);
    if (is_off)
        images->why_not = "it was started with --podman=none";
    else if (!path)
        images->why_not = "podman was not installed there when it started";
    else if (geteuid() != 0)
        images->why_not = "it needs root to run podman for a task";
    else
        images->why_not = NULL;
    images->podman = images->why_not ? NULL : path;
    return 0;
}

int podman_check_allowed(const char *allowed, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(allowed);
    for (char *rest = copy; rest;) {
        char *entry = strsep(&rest, ", \t\n");
        const char *name = *entry ? strsep(&entry, "=") : NULL;
        if (name && !container_is_plain_name(name))
            return error_set(err,
                             "'%.100s' is not the name of a Docker parameter, such as "
                             "'label' or 'pid=host'",
                             name);
    }
    return 0;
}
