#include "agent/runtime/process_tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"

bool process_read(struct buf *out, pid_t pid, const char *name)
{
    AUTO_FREE char *directory = xasprintf("/proc/%d", pid);
    return kernel_file_read(out, directory, name) == 0;
}

static pid_t next_pid(DIR *directory)
{
    for (const struct dirent *entry; directory && (entry = readdir(directory)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            return pid;
    }
    return 0;
}

static void close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

/* Adds pids, each followed by a space. */
static bool list_children(struct buf *pids, pid_t parent)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", parent);
    AUTO(close_directory) DIR *threads = opendir(path);
    bool listed = false;
    for (pid_t thread; (thread = next_pid(threads)) != 0;) {
        AUTO_FREE char *name = xasprintf("task/%d/children", thread);
        if (process_read(pids, parent, name))
            listed = true;
    }
    return listed;
}

static pid_t take_pid(const struct buf *pids, size_t *at)
{
    char *end;
    pid_t pid = (pid_t)strtol(buf_text(pids) + *at, &end, 10);
    *at = (size_t)(end - buf_text(pids));
    return pid;
}

static bool list_descendants(struct buf *pids, pid_t ancestor)
{
    if (!list_children(pids, ancestor))
        return false;
    size_t at = 0;
    for (pid_t pid; (pid = take_pid(pids, &at)) > 0;)
        list_children(pids, pid);
    return true;
}

/* The numbers of the fields of /proc/PID/stat are those of proc(5). */
static bool describe(pid_t pid, struct process *process)
{
    enum { FLAGS = 9, USER_TIME = 14, SYSTEM_TIME, CHILDREN_SYSTEM_TIME = 17, RESIDENT = 24 };
    enum { EXITING = 4 };
    AUTO_BUF struct buf stat = { 0 };
    process_read(&stat, pid, "stat");
    const char *name = strchr(buf_text(&stat), '(');
    char *rest = strrchr(buf_text(&stat), ')');
    if (!name || !rest || strlen(rest) < strlen(") S "))
        return false;
    *process = (struct process){ .pid = pid };
    snprintf(process->name, sizeof(process->name), "%.*s", (int)(rest - name - 1), name + 1);
    rest += strlen(") S ");
    for (int field = 4; field <= RESIDENT; field++) {
        int64_t value = strtoll(rest, &rest, 10);
        if (field == FLAGS)
            process->is_dying = (value & EXITING) != 0;
        if (field >= USER_TIME && field <= CHILDREN_SYSTEM_TIME)
            process->cpu_ms += value * 1000 / sysconf(_SC_CLK_TCK);
        if (field == SYSTEM_TIME || field == CHILDREN_SYSTEM_TIME)
            process->system_ms += value * 1000 / sysconf(_SC_CLK_TCK);
        if (field == RESIDENT)
            process->memory = value * sysconf(_SC_PAGESIZE);
    }
    return true;
}

static int largest_first(const void *a, const void *b)
{
    int64_t x = ((const struct process *)a)->memory;
    int64_t y = ((const struct process *)b)->memory;
    if (x == y)
        return 0;
    return x > y ? -1 : 1;
}

struct process_list process_list_of(pid_t ancestor)
{
    AUTO_BUF struct buf pids = { 0 };
    list_descendants(&pids, ancestor);
    struct process_list list = { .items = xcalloc(pids.length / 2 + 1, sizeof(struct process)) };
    size_t at = 0;
    for (pid_t pid; (pid = take_pid(&pids, &at)) > 0;) {
        if (describe(pid, &list.items[list.count]))
            list.count++;
    }
    qsort(list.items, list.count, sizeof(struct process), largest_first);
    return list;
}

void process_list_free(struct process_list *list)
{
    free(list->items);
    *list = (struct process_list){ 0 };
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 1 && pid != ancestor) {
        AUTO_BUF struct buf stat = { 0 };
        process_read(&stat, pid, "stat");
        const char *rest = strrchr(buf_text(&stat), ')');
        pid = rest && strlen(rest) > strlen(") S ") ? (pid_t)strtol(rest + strlen(") S "), NULL, 10)
                                                    : 0;
    }
    return pid > 1;
}

bool process_signal_descendants(pid_t ancestor, int signal, pid_t except_group)
{
    /* All processes are found before any is signalled, since a death gives its children another
     * parent. */
    AUTO_BUF struct buf pids = { 0 };
    if (!list_descendants(&pids, ancestor))
        return false;
    size_t at = 0;
    for (pid_t pid; (pid = take_pid(&pids, &at)) > 0;) {
        if (getpgid(pid) != except_group)
            kill(pid, signal);
    }
    return true;
}

static bool is_zombie(pid_t pid)
{
    AUTO_BUF struct buf stat = { 0 };
    process_read(&stat, pid, "stat");
    const char *after_name = strrchr(buf_text(&stat), ')');
    return !after_name || strncmp(after_name, ") Z", 3) == 0;
}

static bool has_variable(pid_t pid, const char *assignment)
{
    AUTO_BUF struct buf environment = { 0 };
    process_read(&environment, pid, "environ");
    for (size_t at = 0; at < environment.length; at += strlen(environment.data + at) + 1) {
        if (strcmp(environment.data + at, assignment) == 0)
            return true;
    }
    return false;
}

bool process_kill_orphans(const char *run_id, pid_t session)
{
    AUTO_FREE char *mark = xasprintf("%s=%s", RUN_ID_VARIABLE, run_id);
    AUTO(close_directory) DIR *processes = opendir("/proc");
    bool found = false;
    for (pid_t pid; (pid = next_pid(processes)) != 0;) {
        if ((session && getsid(pid) == session && !is_zombie(pid)) || has_variable(pid, mark)) {
            if (kill(pid, SIGKILL) == 0)
                found = true;
        }
    }
    return found;
}
