#include "agent/launch/cgroup_roots.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/rng.h"
#include "common/base/text.h"

#define DAEMONS "/mezzo-daemons"

/* Returns this process's cgroup in that hierarchy, from lines such as "4:cpu,cpuacct:/a" and
 * "0::/a". */
static const char *own_cgroup(enum hierarchy hierarchy, struct arena *arena)
{
    AUTO_BUF struct buf text = { 0 };
    kernel_file_read(&text, "/proc/self", "cgroup");
    for (char *rest = text.data; rest;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (hierarchy == UNIFIED ? !*controllers
                                          : text_lists(controllers, hierarchy_names[hierarchy])))
            return arena_strdup(arena, line);
    }
    return NULL;
}

/* `line` is "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS". A container sees only the part
 * beneath ROOT. */
static const char *base_in_mount(char *line, enum hierarchy hierarchy, const char *given,
                                 struct arena *arena)
{
    const char *kind = strstr(line, hierarchy == UNIFIED ? " - cgroup2 " : " - cgroup ");
    if (!kind ||
        (hierarchy != UNIFIED && !text_lists(strrchr(kind, ' ') + 1, hierarchy_names[hierarchy])))
        return NULL;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    const char *root = strsep(&line, " ");
    const char *point = strsep(&line, " ");
    if (given)
        return arena_printf(arena, "%s/%s", point, given + strspn(given, "/"));
    const char *own = own_cgroup(hierarchy, arena);
    if (!own || !text_starts_with(own, root))
        return NULL;
    own += strlen(root);
    if (*own && *own != '/' && own[-1] != '/')
        return NULL;
    if (!*own)
        return arena_strdup(arena, point);
    return arena_printf(arena, "%s/%s", point, *own == '/' ? own + 1 : own);
}

static const char *find_base(enum hierarchy hierarchy, const char *given, struct arena *arena)
{
    AUTO_BUF struct buf mounts = { 0 };
    const char *base = NULL;
    kernel_file_read(&mounts, "/proc/self", "mountinfo");
    for (char *rest = mounts.data; rest && !base;)
        base = base_in_mount(strsep(&rest, "\n"), hierarchy, given, arena);
    return base;
}

static int enable_controllers(const char *path, struct error *err)
{
    if (kernel_file_write(path, "cgroup.subtree_control", "+memory") < 0) {
        if (errno == ENOENT)
            return error_set(err, "the memory controller is not delegated to %s", path);
        return error_sys(err, errno, "enable the memory controller in %s", path);
    }
    kernel_file_write(path, "cgroup.subtree_control", "+cpu");
    kernel_file_write(path, "cgroup.subtree_control", "+pids");
    return 0;
}

static int prepare(const char *path, enum hierarchy hierarchy, struct error *err)
{
    AUTO_FREE char *base = cgroup_parent_path(path);
    AUTO_FREE char *probe = xasprintf("%s/probe", path);
    if ((hierarchy == UNIFIED && enable_controllers(base, err) < 0) ||
        make_directories(path, 0755, err) < 0 ||
        (hierarchy == UNIFIED && enable_controllers(path, err) < 0))
        return -1;
    if (mkdir(probe, 0755) < 0 && errno != EEXIST)
        return error_sys(err, errno, "create a cgroup in %s", path);
    rmdir(probe);
    return 0;
}

/* On version 2, a cgroup with processes in it cannot enable controllers for its children. Only in
 * one that was given to us may we move other processes. */
static int move_processes_out(const char *base, const char *daemons, bool is_given,
                              struct error *err)
{
    AUTO_BUF struct buf pids = { 0 };
    AUTO_FREE char *alone = xasprintf("%d\n", getpid());
    bool is_top = kernel_file_number(base, "cgroup.events", "populated") < 0;
    kernel_file_read(&pids, base, "cgroup.procs");
    if (is_top || (!is_given && !pids.length))
        return 0;
    if (!is_given && !text_equal(pids.data, alone))
        return error_set(err,
                         "the agent shares its cgroup, %s, with other processes; run it as "
                         "mezzo-agent.service, or name a delegated cgroup with --cgroups_root",
                         base);
    if (make_directories(daemons, 0755, err) < 0)
        return -1;
    for (char *rest = pids.data; rest && *rest;)
        kernel_file_write(daemons, "cgroup.procs", "%s", strsep(&rest, "\n"));
    return 0;
}

static int find_unified(struct cgroup_roots *roots, const char *given, const char *name,
                        struct arena *arena, struct error *err)
{
    const char *base = find_base(UNIFIED, given, arena);
    if (!base)
        return error_set(err, "no cgroup hierarchy with the memory controller is mounted");
    if (text_equal(strrchr(base, '/'), DAEMONS))
        base = arena_printf(arena, "%.*s", (int)(strlen(base) - strlen(DAEMONS)), base);
    const char *daemons = arena_printf(arena, "%s" DAEMONS, base);
    *roots =
        (struct cgroup_roots){ .tasks.paths[UNIFIED] = arena_printf(arena, "%s/%s", base, name),
                               .controls_devices = geteuid() == 0 };
    if (make_directories(base, 0755, err) < 0 ||
        move_processes_out(base, daemons, given != NULL, err) < 0)
        return -1;
    roots->daemons = given && access(daemons, F_OK) == 0 ? daemons : NULL;
    return prepare(roots->tasks.paths[UNIFIED], UNIFIED, err);
}

static int find_separate(struct cgroup_roots *roots, const char *given, const char *name,
                         struct arena *arena, struct error *err)
{
    for (enum hierarchy hierarchy = MEMORY; hierarchy < HIERARCHIES; hierarchy++) {
        const char *base = find_base(hierarchy, given, arena);
        const char *path = base ? arena_printf(arena, "%s/%s", base, name) : NULL;
        int result = path ? prepare(path, hierarchy, err) : error_set(err, "it is not mounted");
        if (result == 0)
            roots->tasks.paths[hierarchy] = path;
        else if (hierarchy == MEMORY)
            return -1;
        else
            log_warn("cgroup controller not used name=%s reason=%s", hierarchy_names[hierarchy],
                     err->text);
    }
    roots->controls_devices = roots->tasks.paths[DEVICES] && geteuid() == 0;
    return 0;
}

int cgroup_roots_find(struct cgroup_roots *roots, const char *given, const char *work_dir,
                      struct arena *arena, struct error *err)
{
    /* The name is the same after a restart, and different for each agent of a machine. */
    const char *name = arena_printf(arena, "mezzo-%016" PRIx64, hash_text(work_dir, 0));
    *roots = (struct cgroup_roots){ 0 };
    int result;
    if (find_base(MEMORY, given, arena))
        result = find_separate(roots, given, name, arena, err);
    else
        result = find_unified(roots, given, name, arena, err);
    if (result == 0)
        return 0;
    cgroup_roots_tidy(roots);
    *roots = (struct cgroup_roots){ 0 };
    return -1;
}

int cgroup_roots_check(const struct cgroup_roots *roots, struct error *err)
{
    for (enum hierarchy hierarchy = 0; hierarchy < HIERARCHIES; hierarchy++) {
        if (roots->tasks.paths[hierarchy] &&
            prepare(roots->tasks.paths[hierarchy], hierarchy, err) < 0)
            return -1;
    }
    return 0;
}

void cgroup_roots_tidy(const struct cgroup_roots *roots)
{
    for (size_t i = 0; i < HIERARCHIES; i++) {
        if (roots->tasks.paths[i])
            rmdir(roots->tasks.paths[i]);
    }
}
