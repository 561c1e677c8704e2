#include "agent/helpers/shim/oom.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"
#include "agent/runtime/work_dir.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* Version 1 of cgroups sends its alarm just before the kill, and the kernel logs a kill just after
 * it. */
enum { CHECK_INTERVAL_MS = 5, CHECKS_AFTER_ALARM = 200, LOG_TRIES = 3, LOG_RECORD_SIZE = 2048 };
enum { SHOWN_PROCESSES = 5, ADVICE_STEP = 64 * MIB, NEAR_LIMIT_PERCENT = 90 };
enum { NOTABLE_SHARED_PERCENT = 25 };

void oom_watch_start(struct oom_watch *watch, const struct cgroup *cgroup)
{
    const char *path = cgroup_path(cgroup, MEMORY);
    *watch = (struct oom_watch){
        .cgroup = cgroup, .alarm = { .fd = -1 }, .next_check_ms = NEVER, .ancestor = getpid()
    };
    if (cgroup->paths[UNIFIED]) {
        watch->alarm = (struct pollfd){ .fd = kernel_file_open(path, "memory.events", O_RDONLY),
                                        .events = POLLPRI };
    } else if (path) {
        AUTO_CLOSE int control = kernel_file_open(path, "memory.oom_control", O_RDONLY);
        watch->alarm =
            (struct pollfd){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .events = POLLIN };
        kernel_file_write(path, "cgroup.event_control", "%d %d", watch->alarm.fd, control);
    }
}

static void list_candidates(struct oom_watch *watch)
{
    process_list_free(&watch->candidates);
    watch->candidates = process_list_of(watch->ancestor);
}

bool oom_watch_check(struct oom_watch *watch)
{
    char ignored[256];
    bool is_alarm = watch->alarm.revents != 0;
    if (is_alarm && watch->cgroup->paths[UNIFIED])
        lseek(watch->alarm.fd, 0, SEEK_SET);
    if (is_alarm && read(watch->alarm.fd, ignored, sizeof(ignored)) < 0 && errno != EAGAIN)
        close_if_open(&watch->alarm.fd);
    if (watch->has_killed || (!is_alarm && clock_monotonic_ms() < watch->next_check_ms))
        return false;
    int64_t shared_before = watch->shared_memory;
    if (is_alarm)
        watch->shared_memory = cgroup_metric(watch->cgroup, SHARED_MEMORY);
    if (is_alarm && !watch->cgroup->paths[UNIFIED]) {
        list_candidates(watch);
        watch->checks_left = CHECKS_AFTER_ALARM;
    }
    watch->has_killed = cgroup_metric(watch->cgroup, OOM_KILLS) > 0;
    if (watch->has_killed)
        watch->shared_memory = MAX(watch->shared_memory, shared_before);
    if (watch->has_killed && watch->cgroup->paths[UNIFIED])
        list_candidates(watch);
    watch->next_check_ms = NEVER;
    if (!watch->has_killed && watch->checks_left > 0) {
        watch->checks_left--;
        watch->next_check_ms = clock_monotonic_ms() + CHECK_INTERVAL_MS;
    }
    return watch->has_killed;
}

/* ---- Who was killed */

static struct process *find_candidate(const struct process_list *candidates, pid_t pid)
{
    for (size_t i = 0; i < candidates->count; i++) {
        if (candidates->items[i].pid == pid)
            return &candidates->items[i];
    }
    return NULL;
}

static int64_t number_after(const char *record, const char *label)
{
    const char *at = strstr(record, label);
    return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

/* Parses "... Killed process 81 (python3) total-vm:9kB, anon-rss:8kB, file-rss:1kB, shmem-rss:0kB
 * ...". */
static struct process parse_victim(const char *record, pid_t pid)
{
    struct process victim = { .pid = pid };
    const char *name = text_or(strchr(record, '('), "(") + 1;
    const char *sizes = text_or(strstr(name, ") total-vm:"), name);
    snprintf(victim.name, sizeof(victim.name), "%.*s", (int)(sizes - name), name);
    victim.shared_memory = KIB * number_after(sizes, "shmem-rss:");
    victim.memory = KIB * (number_after(sizes, "anon-rss:") + number_after(sizes, "file-rss:")) +
                    victim.shared_memory;
    return victim;
}

/* Whose memory ran out: the run's or its group's, or that of something above them. */
enum oom_scope { SCOPE_UNKNOWN, SCOPE_OWN_LIMIT, SCOPE_OUTSIDE };

/* Parses "oom-kill:...,oom_memcg=/a/b,task_memcg=/a/b/RUN,...". If the whole host ran out, the
 * record has global_oom in place of oom_memcg. */
static enum oom_scope parse_scope(const char *record, const struct cgroup *cgroup)
{
    const char *limited = strstr(record, "oom_memcg=");
    const char *own = strstr(record, ",task_memcg=");
    if (!limited || !own || own < limited)
        return SCOPE_OUTSIDE;
    size_t limited_length = (size_t)(own - limited) - strlen("oom_memcg=");
    const char *own_path = own + strlen(",task_memcg=");
    size_t levels_above = 0;
    for (const char *at = own_path + strnlen(own_path, limited_length); *at && *at != ','; at++) {
        if (*at == '/')
            levels_above++;
    }
    size_t own_levels = cgroup->shares_limits ? 1 : 0;
    return levels_above <= own_levels ? SCOPE_OWN_LIMIT : SCOPE_OUTSIDE;
}

/* The victim is often reaped before anyone can look at it, so the kernel's log is the one sure
 * source. Under a flood of kills it leaves out the line that names the cgroup. */
static struct process read_kernel_log(const struct oom_watch *watch, const char *run_id,
                                      pid_t presumed, enum oom_scope *scope)
{
    AUTO_CLOSE int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_FREE char *record = xmalloc(LOG_RECORD_SIZE);
    struct process victim = { 0 };
    pid_t named = 0;
    while (log >= 0) {
        ssize_t got = read(log, record, LOG_RECORD_SIZE - 1);
        /* EPIPE says only that some records were overwritten. */
        if (got == 0 || (got < 0 && errno != EPIPE))
            break;
        record[MAX(got, 0)] = '\0';
        if (!named && strstr(record, "oom-kill:") && strstr(record, run_id)) {
            named = (pid_t)number_after(record, ",pid=");
            *scope = parse_scope(record, watch->cgroup);
        }
        pid_t pid = (pid_t)number_after(record, "Killed process ");
        if (pid &&
            (named ? pid == named : pid == presumed || find_candidate(&watch->candidates, pid)))
            victim = parse_victim(strstr(record, "Killed process "), pid);
    }
    return victim;
}

static struct process find_victim(const struct oom_watch *watch, const char *run_id, pid_t presumed,
                                  enum oom_scope *scope)
{
    for (int tries = 0; tries < LOG_TRIES; tries++) {
        struct process victim = read_kernel_log(watch, run_id, presumed, scope);
        if (victim.pid)
            return victim;
        poll(NULL, 0, CHECK_INTERVAL_MS);
    }
    for (size_t i = 0; i < watch->candidates.count; i++) {
        const struct process *candidate = &watch->candidates.items[i];
        if (candidate->is_dying || candidate->pid == presumed)
            return *candidate;
    }
    return (struct process){ .pid = presumed, .name = "the command" };
}

/* ---- The explanation */

static void add_process(struct buf *lines, const struct process *process)
{
    text_escape(lines, process->name, strlen(process->name));
    buf_printf(lines, " (pid %d%s%s)", process->pid, process->memory ? ", " : "",
               process->memory ? format_size(process->memory).text : "");
}

static void add_processes(struct buf *lines, const struct process *victim,
                          const struct process_list *candidates)
{
    size_t shown = 0;
    buf_puts(lines, "The kernel killed ");
    if (victim->pid)
        add_process(lines, victim);
    else
        buf_puts(lines, "one of its processes, which was gone before it could be named");
    buf_puts(lines, ".\nThe largest processes were ");
    for (size_t i = 0; i <= candidates->count && shown < SHOWN_PROCESSES; i++) {
        const struct process *process = i ? &candidates->items[i - 1] : victim;
        if (!process->pid || (i && process->pid == victim->pid))
            continue;
        buf_puts(lines, shown ? ", " : "");
        shown++;
        add_process(lines, process);
    }
    buf_puts(lines, shown ? ".\n" : "gone too.\n");
}

static bool is_tmpfs(const char *path)
{
    struct statfs disk;
    return statfs(path, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

/* The kernel kills the largest process, however small that is beside what is in tmpfs. */
static void add_shared_memory(struct buf *lines, const struct oom_watch *watch, int64_t shared)
{
    bool is_on_host = watch->ancestor == getpid();
    buf_printf(lines, "%s of that was files in tmpfs, such as /dev/shm%s%s, or shared memory. ",
               format_size(shared).text, is_on_host && is_tmpfs("/tmp") ? " and /tmp" : "",
               is_tmpfs(SANDBOXES_DIRECTORY) ? " and this host's sandboxes" : "");
    buf_puts(lines, "Such files count as the task's memory until they are deleted.\n");
}

enum run_failure oom_explain(struct oom_watch *watch, const char *run_id, pid_t victim,
                             struct buf *lines)
{
    if (!watch->has_killed && cgroup_metric(watch->cgroup, OOM_KILLS) <= 0)
        return RUN_FAILURE_NONE;
    int64_t limit = cgroup_metric(watch->cgroup, MEMORY_LIMIT);
    int64_t peak = cgroup_metric(watch->cgroup, LIMITED_PEAK);
    if (peak < 0)
        peak = limit;
    enum oom_scope scope = SCOPE_UNKNOWN;
    struct process killed = find_victim(watch, run_id, victim, &scope);
    /* The peak is the last resort, since file cache alone can bring it to the limit. */
    bool is_own = scope == SCOPE_OWN_LIMIT;
    if (scope == SCOPE_UNKNOWN)
        is_own = limit != INT64_MAX && peak >= limit / 100 * NEAR_LIMIT_PERCENT &&
                 cgroup_metric(watch->cgroup, LIMIT_OOMS) != 0;
    if (is_own)
        buf_printf(lines, "Memory limit exceeded: the %slimit is %s, and the peak was %s.\n",
                   watch->cgroup->shares_limits ? "task group's " : "", format_size(limit).text,
                   format_size(peak).text);
    else
        buf_printf(lines,
                   "The host ran out of memory. This kept within its limit, with a peak of %s.\n",
                   format_size(peak).text);
    int64_t shared = MAX(watch->shared_memory, killed.shared_memory);
    shared = MAX(shared, cgroup_metric(watch->cgroup, SHARED_MEMORY));
    bool is_much_shared = shared > peak / 100 * NOTABLE_SHARED_PERCENT;
    if (is_much_shared)
        add_shared_memory(lines, watch, shared);
    add_processes(lines, &killed, &watch->candidates);
    if (!is_own) {
        buf_puts(lines, "The agent offers more memory than is free for tasks; tell its operator.");
        return RUN_FAILURE_HOST_MEMORY;
    }
    int64_t advice = (limit + limit / 2 + ADVICE_STEP - 1) / ADVICE_STEP * (ADVICE_STEP / MIB);
    buf_printf(lines,
               "It wanted more than that. Ask for mem:%" PRId64
               " or more (masterctl run --mem=%" PRId64 "M), or %s.",
               advice, advice, is_much_shared ? "keep such data on a disk" : "make it use less");
    return RUN_FAILURE_MEMORY;
}
