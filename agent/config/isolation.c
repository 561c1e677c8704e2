#include "agent/config/isolation.h"

#include "common/base/text.h"

enum meaning { ENFORCES, ASKS_NOTHING, IGNORED, REFUSED };

/* The last row is for any other name. */
static const struct isolator {
    const char *names;
    enum meaning meaning;
    const char *reason;
} isolators[] = {
    { "cgroups/all cgroups/cpu cgroups/mem cgroups/pids cgroups/devices gpu/nvidia", ENFORCES },
    { "none posix/cpu posix/mem filesystem/posix disk/du", ASKS_NOTHING },
    { "docker/runtime", IGNORED, "images are run whenever podman is installed" },
    { "filesystem/linux", REFUSED,
      "tasks without an image see the host's file system, with their user's rights" },
    { "namespaces/pid", REFUSED, "tasks without an image see the host's processes" },
    { "network/cni", REFUSED, "tasks without an image share the host's network" },
    { NULL, REFUSED, "it has no such isolator" },
};

static const struct isolator *find(const char *name)
{
    const struct isolator *isolator = isolators;
    while (isolator->names && !text_lists(isolator->names, name))
        isolator++;
    return isolator;
}

int isolation_read(const char *names, enum enforcement *enforcement, struct flag_set *flags,
                   struct error *err)
{
    *enforcement = ENFORCE_IF_POSSIBLE;
    for (char *rest = arena_strdup(&flags->arena, names); rest;) {
        const char *name = strsep(&rest, ", \t\n");
        if (!*name)
            continue;
        const struct isolator *isolator = find(name);
        if (isolator->meaning == REFUSED)
            return error_set(err,
                             "'%s' promises what Mezzo does not give: %s; leave it out, or use "
                             "'cgroups/all' or 'none'",
                             name, isolator->reason);
        if (isolator->meaning == IGNORED)
            flags_warn(flags,
                       "Mesos isolator ignored name=%s reason=%s remedy=take it out "
                       "of --isolation",
                       name, isolator->reason);
        else if (*enforcement != ENFORCE_ALWAYS)
            *enforcement = isolator->meaning == ENFORCES ? ENFORCE_ALWAYS : ENFORCE_NEVER;
    }
    return 0;
}
