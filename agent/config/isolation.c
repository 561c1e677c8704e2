#include "agent/config/isolation.h"

#include "common/base/text.h"

enum meaning {
    ENFORCES,     /* insists on cgroups */
    ONLY_WATCHES, /* turns limits off, unless another name enforces them */
    DONE,         /* is what Mezzo does anyway */
    RUNS_IMAGES,  /* likewise, if there is podman */
    IGNORED,      /* offers a feature that is missing; a task that asks for it is refused */
    REFUSED,      /* promises to confine tasks in a way that Mezzo does not */
};

/* A table ends with a zeroed row. */
struct mechanism {
    const char *names; /* in lower case, and separated by spaces */
    enum meaning meaning;
    const char *reason;
};

static const struct mechanism isolators[] = {
    { "cgroups cgroups/all cgroups/cpu cgroups/mem cgroups/pids cgroups/devices gpu/nvidia",
      ENFORCES },
    { "none process posix/cpu posix/mem posix/disk filesystem/posix disk/du", ONLY_WATCHES },
    { "filesystem/linux filesystem/shared volume/host_path volume/sandbox_path posix/rlimits "
      "linux/capabilities network/cni environment_secret",
      DONE },
    { "docker/runtime", RUNS_IMAGES },
    { "cgroups/blkio cgroups/cpuset cgroups/hugetlb cgroups/net_cls cgroups/net_prio "
      "cgroups/perf_event",
      IGNORED, "tasks get no cgroup of that controller, in which Mesos sets no limit either" },
    { "disk/xfs", IGNORED,
      "no XFS quota is set, and --enforce_container_disk_quota measures sandboxes instead" },
    { "docker/volume", IGNORED, "Docker volumes are local, and one with a driver is refused" },
    { "volume/image volume/secret volume/csi", IGNORED, "a task with such a volume is refused" },
    { "appc/runtime", IGNORED, "a task with an APPC image is refused" },
    { "linux/devices", IGNORED, "a container gets other devices through --container_allow" },
    { "network/ports", IGNORED, "the ports that tasks listen on are not watched" },
    { "namespaces/pid", REFUSED, "tasks without an image see the host's processes" },
    { "namespaces/ipc", REFUSED, "tasks without an image share the host's IPC and /dev/shm" },
    { "linux/nnp", REFUSED, "tasks without an image can gain rights through setuid programs" },
    { "linux/seccomp", REFUSED, "tasks without an image may make any system call" },
    { "network/port_mapping", REFUSED, "tasks without an image share the host's network" },
    { "filesystem/windows windows/cpu windows/mem", REFUSED, "Mezzo runs only on Linux" },
    { 0 },
};

static const struct mechanism containerizers[] = {
    { "mesos", DONE },
    { "docker", RUNS_IMAGES },
    { 0 },
};

static const struct mechanism image_providers[] = {
    { "docker", RUNS_IMAGES },
    { "appc", IGNORED, "a task with an APPC image is refused" },
    { 0 },
};

struct reader {
    struct flag_set *flags;
    const char *why_no_images;
    enum enforcement enforcement;
    struct error *err;
};

static int report_unknown(struct reader *reader, const struct mechanism *table, const char *name)
{
    struct suggestion suggestion = { .typed = name };
    for (const struct mechanism *row = table; row->names; row++) {
        for (char *rest = arena_strdup(&reader->flags->arena, row->names); rest;)
            suggestion_consider(&suggestion, strsep(&rest, " "));
    }
    if (suggestion.best)
        return error_set(reader->err, "'%s' is unknown; did you mean %s?", name, suggestion.best);
    return error_set(reader->err,
                     "'%s' is not built into Mesos, and no module can be loaded; leave it out",
                     name);
}

static int read_name(struct reader *reader, const char *flag, const struct mechanism *table,
                     const char *name)
{
    const struct mechanism *row = table;
    while (row->names && !text_lists(row->names, name))
        row++;
    if (!row->names)
        return report_unknown(reader, table, name);
    if (row->meaning == REFUSED)
        return error_set(reader->err,
                         "'%s' promises what Mezzo does not give: %s; leave it out if that will do",
                         name, row->reason);
    if (row->meaning == IGNORED)
        flags_warn(reader->flags, "Mesos name ignored name=%s reason=%s remedy=take it out of --%s",
                   name, row->reason, flag);
    else if (row->meaning == RUNS_IMAGES && reader->why_no_images)
        flags_warn(reader->flags,
                   "Mesos name ignored name=%s reason=the agent runs no images, since %s "
                   "remedy=run it as root with podman, or take the name out of --%s",
                   name, reader->why_no_images, flag);
    else if (row->meaning == ENFORCES)
        reader->enforcement = ENFORCE_ALWAYS;
    else if (row->meaning == ONLY_WATCHES && reader->enforcement != ENFORCE_ALWAYS)
        reader->enforcement = ENFORCE_NEVER;
    return 0;
}

static int read_list(struct reader *reader, const char *flag, const struct mechanism *table,
                     const char *list)
{
    AUTO_FREE char *lower = text_lower(text_or(list, ""));
    for (char *rest = lower; rest;) {
        const char *name = strsep(&rest, ", \t\n");
        if (*name && read_name(reader, flag, table, name) < 0)
            return error_in_flag(reader->err, flag);
    }
    return 0;
}

int isolation_read(const struct isolation_names *names, const char *why_no_images,
                   enum enforcement *enforcement, struct flag_set *flags, struct error *err)
{
    struct reader reader = { .flags = flags,
                             .why_no_images = why_no_images,
                             .enforcement = ENFORCE_IF_POSSIBLE,
                             .err = err };
    if (read_list(&reader, "isolation", isolators, names->isolators) < 0 ||
        read_list(&reader, "containerizers", containerizers, names->containerizers) < 0 ||
        read_list(&reader, "image_providers", image_providers, names->image_providers) < 0)
        return -1;
    *enforcement = reader.enforcement;
    return 0;
}
