#include "agent/runtime/cgroup.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"
#include "common/base/text.h"

enum { MAX_CREATION_TRIES = 10, MAX_REMOVAL_PAUSE_MS = 1000 };

const struct text_key *const hierarchy_keys[HIERARCHIES] = {
    [UNIFIED] = &KEY_CGROUP_UNIFIED, [MEMORY] = &KEY_CGROUP_MEMORY, [CPU] = &KEY_CGROUP_CPU,
    [CPUACCT] = &KEY_CGROUP_CPUACCT, [PIDS] = &KEY_CGROUP_PIDS,     [DEVICES] = &KEY_CGROUP_DEVICES,
};

const char *const hierarchy_names[HIERARCHIES] = {
    [UNIFIED] = "unified", [MEMORY] = "memory", [CPU] = "cpu",
    [CPUACCT] = "cpuacct", [PIDS] = "pids",     [DEVICES] = "devices",
};

char *cgroup_parent_path(const char *path)
{
    return path ? xstrndup(path, (size_t)(text_or(strrchr(path, '/'), path) - path)) : NULL;
}

const char *cgroup_path(const struct cgroup *cgroup, enum hierarchy hierarchy)
{
    return text_or(cgroup->paths[UNIFIED], cgroup->paths[hierarchy]);
}

bool cgroup_exists(const struct cgroup *cgroup)
{
    return cgroup_path(cgroup, MEMORY) != NULL;
}

struct cgroup cgroup_from_packet(const struct packet *start)
{
    struct cgroup cgroup = { .shares_limits = packet_flag(start, KEY_SHARES_LIMITS) };
    for (size_t i = 0; i < HIERARCHIES; i++)
        cgroup.paths[i] = packet_text_or_null(start, *hierarchy_keys[i]);
    return cgroup;
}

struct cgroup cgroup_of_fetcher(const struct cgroup *cgroup, struct arena *arena)
{
    struct cgroup fetcher = { 0 };
    for (size_t i = 0; i < HIERARCHIES; i++) {
        const char *own = cgroup->paths[i];
        AUTO_FREE char *parent = cgroup_parent_path(own);
        AUTO_FREE char *root = cgroup->shares_limits ? cgroup_parent_path(parent) : xstrdup(parent);
        if (own)
            fetcher.paths[i] = arena_printf(arena, "%s%s.fetch", root, own + strlen(parent));
    }
    return fetcher;
}

/* A shared parent is made by the first of its tasks and removed by the last, in any order. */
static int make_directory(const struct cgroup *cgroup, const char *path)
{
    AUTO_FREE char *parent = cgroup_parent_path(path);
    for (int tries = 0; tries < MAX_CREATION_TRIES; tries++) {
        if (cgroup->shares_limits)
            mkdir(parent, 0755);
        if (mkdir(path, 0755) == 0 || errno == EEXIST)
            break;
        if (errno != ENOENT || tries + 1 == MAX_CREATION_TRIES)
            return -1;
    }
    if (!cgroup->shares_limits || !cgroup->paths[UNIFIED])
        return 0;
    kernel_file_write(parent, "cgroup.subtree_control", "+pids");
    return kernel_file_write(parent, "cgroup.subtree_control", "+memory");
}

int cgroup_create(const struct cgroup *cgroup, struct error *err)
{
    for (size_t i = 0; i < HIERARCHIES; i++) {
        if (cgroup->paths[i] && make_directory(cgroup, cgroup->paths[i]) < 0)
            return error_sys(err, errno, "create the cgroup %s", cgroup->paths[i]);
    }
    return 0;
}

int cgroup_open_procs(const struct cgroup *cgroup, struct cgroup_procs *procs, struct error *err)
{
    for (size_t i = 0; i < HIERARCHIES; i++) {
        /* Moving one thread spares the kernel a lock that takes milliseconds. */
        procs->fds[i] =
            kernel_file_open(cgroup->paths[i], i == UNIFIED ? "cgroup.procs" : "tasks", O_WRONLY);
        if (cgroup->paths[i] && procs->fds[i] < 0)
            return error_sys(err, errno, "open the cgroup %s", cgroup->paths[i]);
    }
    return 0;
}

int cgroup_enter(struct cgroup_procs *procs, struct error *err)
{
    for (size_t i = 0; i < HIERARCHIES; i++) {
        if (procs->fds[i] >= 0 && write(procs->fds[i], "0", 1) < 0)
            return error_sys(err, errno, "enter its %s cgroup", hierarchy_names[i]);
        close_if_open(&procs->fds[i]);
    }
    return 0;
}

int cgroup_add_process(const struct cgroup *cgroup, pid_t pid, struct error *err)
{
    for (size_t i = 0; i < HIERARCHIES; i++) {
        if (cgroup->paths[i] && kernel_file_write(cgroup->paths[i], "cgroup.procs", "%d", pid) < 0)
            return error_sys(err, errno, "move it to the cgroup %s", cgroup->paths[i]);
    }
    return 0;
}

bool cgroup_has_processes(const struct cgroup *cgroup)
{
    return kernel_file_number(cgroup_path(cgroup, MEMORY), "cgroup.procs", NULL) > 0;
}

void cgroup_kill(const struct cgroup *cgroup)
{
    if (kernel_file_write(cgroup->paths[UNIFIED], "cgroup.kill", "1") == 0)
        return;
    AUTO_BUF struct buf pids = { 0 };
    kernel_file_write(cgroup_path(cgroup, PIDS), "pids.max", "0");
    kernel_file_read(&pids, cgroup_path(cgroup, MEMORY), "cgroup.procs");
    /* A process in another pid namespace is listed as 0. */
    for (char *rest = pids.data; rest && *rest; rest += strspn(rest, "\n")) {
        pid_t pid = (pid_t)strtol(rest, &rest, 10);
        if (pid > 0)
            kill(pid, SIGKILL);
    }
}

void cgroup_remove(const struct cgroup *cgroup)
{
    for (size_t i = 0; i < HIERARCHIES; i++) {
        const char *path = cgroup->paths[i];
        for (int pause_ms = 1; path && rmdir(path) < 0 && errno == EBUSY;
             pause_ms = MIN(2 * pause_ms, MAX_REMOVAL_PAUSE_MS)) {
            AUTO_BUF struct buf pids = { 0 };
            kernel_file_read(&pids, path, "cgroup.procs");
            /* If it stays busy with no processes, a task that ran as root has made cgroups beneath
             * it, and they can stay. */
            if (!pids.length && pause_ms == MAX_REMOVAL_PAUSE_MS)
                break;
            cgroup_kill(cgroup);
            poll(NULL, 0, pause_ms);
        }
        AUTO_FREE char *parent = cgroup->shares_limits ? cgroup_parent_path(path) : NULL;
        if (parent)
            rmdir(parent);
    }
}

struct source {
    const char *file;
    const char *key;  /* NULL if the file holds just the number */
    int64_t per_unit; /* a divisor, or 0 */
};

static const struct {
    enum hierarchy hierarchy;
    struct source v1;
    struct source v2;
} metrics[] = {
    [MEMORY_LIMIT] = { MEMORY, { "memory.limit_in_bytes" }, { "memory.max" } },
    [LIMIT_OOMS] = { MEMORY, { "memory.events", "oom" }, { "memory.events", "oom" } },
    [CPU_PERIODS] = { CPU, { "cpu.stat", "nr_periods" }, { "cpu.stat", "nr_periods" } },
    [THROTTLED_PERIODS] = { CPU, { "cpu.stat", "nr_throttled" }, { "cpu.stat", "nr_throttled" } },
    [THROTTLED_MS] = { CPU,
                       { "cpu.stat", "throttled_time", 1000000 },
                       { "cpu.stat", "throttled_usec", 1000 } },
    [SHARED_MEMORY] = { MEMORY, { "memory.stat", "total_shmem" }, { "memory.stat", "shmem" } },
    [LIMITED_PEAK] = { MEMORY, { "memory.max_usage_in_bytes" }, { "memory.peak" } },
    [MEMORY_PEAK] = { MEMORY, { "memory.max_usage_in_bytes" }, { "memory.peak" } },
    [OOM_KILLS] = { MEMORY, { "memory.oom_control", "oom_kill" }, { "memory.events", "oom_kill" } },
    [PROCESS_LIMIT] = { PIDS, { "pids.max" }, { "pids.max" } },
    [REFUSED_FORKS] = { PIDS, { "pids.events", "max" }, { "pids.events", "max" } },
    [CPU_MS] = { CPUACCT, { "cpuacct.usage", NULL, 1000000 }, { "cpu.stat", "usage_usec", 1000 } },
    [USER_CPU_MS] = { CPUACCT,
                      { "cpuacct.usage_user", NULL, 1000000 },
                      { "cpu.stat", "user_usec", 1000 } },
    [SYSTEM_CPU_MS] = { CPUACCT,
                        { "cpuacct.usage_sys", NULL, 1000000 },
                        { "cpu.stat", "system_usec", 1000 } },
    [ANONYMOUS_MEMORY] = { MEMORY, { "memory.stat", "total_rss" }, { "memory.stat", "anon" } },
    [WORKING_SET] = { MEMORY, { "memory.usage_in_bytes" }, { "memory.current" } },
};

int64_t cgroup_metric(const struct cgroup *cgroup, enum cgroup_metric metric)
{
    assert(metric < COUNT_OF(metrics));
    bool is_unified = cgroup->paths[UNIFIED] != NULL;
    const struct source *source = is_unified ? &metrics[metric].v2 : &metrics[metric].v1;
    const char *own = cgroup_path(cgroup, metrics[metric].hierarchy);
    AUTO_FREE char *parent =
        cgroup->shares_limits && metric <= LIMITED_PEAK ? cgroup_parent_path(own) : NULL;
    int64_t value = kernel_file_number(text_or(parent, own), source->file, source->key);
    if (value > 0 && metric == WORKING_SET) {
        const char *key = is_unified ? "inactive_file" : "total_inactive_file";
        int64_t inactive = kernel_file_number(own, "memory.stat", key);
        return MAX(value - inactive, 0);
    }
    return value > 0 && source->per_unit ? value / source->per_unit : value;
}
