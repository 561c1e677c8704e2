#include "agent/helpers/shim/stuck.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"
#include "agent/runtime/process_tree.h"
#include "common/base/system.h"
#include "common/base/text.h"

/* SIGKILL normally takes milliseconds. */
enum { PATIENCE_MS = 3 * SECOND_MS, MAX_SHOWN_MOUNTS = 3 };

/* What the functions on a thread's kernel stack say of its wait. The first row that fits counts. */
static const struct wait_kind {
    const char *functions; /* parts of their names */
    const char *what;
    const char *mount_type; /* how the type of such a file system begins; may be NULL */
    const char *remedy;
} wait_kinds[] = {
    { .functions = "fuse_ request_wait_answer",
      .what = "a FUSE file system",
      .mount_type = "fuse",
      .remedy = "end its server, or use `umount -f`" },
    { .functions = "nfs_ nfs3_ nfs4_ rpc_",
      .what = "an NFS server",
      .mount_type = "nfs",
      .remedy = "bring the server back, or use `umount -f`" },
    { .functions = "cifs smb2_",
      .what = "an SMB server",
      .mount_type = "cifs",
      .remedy = "bring the server back" },
    { .functions = "ceph_",
      .what = "Ceph",
      .mount_type = "ceph",
      .remedy = "bring its servers back" },
    { .functions = "ptlrpc lustre",
      .what = "Lustre",
      .mount_type = "lustre",
      .remedy = "bring its servers back" },
    { .functions = "nvidia uvm_ amdgpu",
      .what = "the GPU's driver",
      .remedy = "see dmesg; the host may need a restart" },
    { .functions = "coredump", .what = "its core dump", .remedy = "see kernel.core_pattern" },
    { .functions = "percpu_rwsem_wait",
      .what = "a lock, as of a frozen file system",
      .remedy = "try `fsfreeze --unfreeze`" },
    { .functions = "io_schedule blk_ jbd2_ folio_wait", .what = "a disk", .remedy = "see dmesg" },
};

/* Returns the value of a line of a `status` file, or "". */
static const char *status_value(const struct buf *status, const char *name)
{
    AUTO_FREE char *label = xasprintf("\n%s:\t", name);
    const char *at = strstr(buf_text(status), label);
    return at ? at + strlen(label) : "";
}

/* Only version 1 of cgroups keeps a frozen process from dying. */
static bool explain_freezer(pid_t thread, struct buf *cause)
{
    AUTO_BUF struct buf cgroups = { 0 };
    AUTO_BUF struct buf state = { 0 };
    process_read(&cgroups, thread, "cgroup");
    const char *line = strstr(buf_text(&cgroups), ":freezer:");
    if (!line)
        return false;
    line += strlen(":freezer:");
    AUTO_FREE char *path = xasprintf("/sys/fs/cgroup/freezer%.*s", (int)strcspn(line, "\n"), line);
    kernel_file_read(&state, path, "freezer.state");
    if (!text_starts_with(buf_text(&state), "FR"))
        return false;
    buf_printf(cause, "is frozen by the cgroup %s; write THAWED to its freezer.state", path);
    return true;
}

static const struct wait_kind *find_wait_kind(const char *stack)
{
    for (size_t i = 0; i < COUNT_OF(wait_kinds); i++) {
        AUTO_FREE char *functions = xstrdup(wait_kinds[i].functions);
        for (char *rest = functions; rest;) {
            const char *function = strsep(&rest, " ");
            /* A name must begin with the part, so that kernfs_ is not taken for nfs_. */
            AUTO_FREE char *start = xasprintf(" %s", function);
            AUTO_FREE char *middle = xasprintf("_%s", function);
            if (strstr(stack, start) || strstr(stack, middle))
                return &wait_kinds[i];
        }
    }
    return NULL;
}

/* Names the file of a system call that works on a descriptor. Reading the link asks nothing of the
 * file system that hangs. */
static bool add_open_file(pid_t thread, struct buf *cause)
{
    static const long calls[] = { SYS_read,  SYS_write,     SYS_pread64, SYS_pwrite64,
                                  SYS_readv, SYS_writev,    SYS_fsync,   SYS_fdatasync,
                                  SYS_ioctl, SYS_ftruncate, SYS_flock,   SYS_getdents64 };
    AUTO_BUF struct buf call = { 0 };
    char target[PATH_MAX] = "";
    char *arguments;
    process_read(&call, thread, "syscall");
    long number = strtol(buf_text(&call), &arguments, 10);
    for (size_t i = 0; *arguments == ' ' && i < COUNT_OF(calls); i++) {
        if (calls[i] != number)
            continue;
        AUTO_FREE char *link = xasprintf("/proc/%d/fd/%ld", thread, strtol(arguments, NULL, 16));
        if (readlink(link, target, sizeof(target) - 1) > 0)
            buf_printf(cause, ", on %.300s", target);
    }
    return *target != '\0';
}

static void add_mounts(const char *type, struct buf *cause)
{
    AUTO_BUF struct buf mounts = { 0 };
    size_t shown = 0;
    kernel_file_read(&mounts, "/proc/self", "mounts");
    for (char *rest = mounts.data; text_is_set(rest) && shown <= MAX_SHOWN_MOUNTS;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, " ");
        const char *place = strsep(&line, " ");
        if (!line || !text_starts_with(line, type) || text_starts_with(line, "fusectl ") ||
            text_starts_with(line, "nfsd "))
            continue;
        buf_printf(cause, "%s%.150s", shown ? " or " : ", mounted at ",
                   shown < MAX_SHOWN_MOUNTS ? place : "elsewhere");
        shown++;
    }
}

static void explain_wait(pid_t thread, struct buf *cause)
{
    AUTO_BUF struct buf function = { 0 };
    AUTO_BUF struct buf stack = { 0 };
    process_read(&function, thread, "wchan");
    buf_printf(&stack, " %s\n", buf_text(&function));
    process_read(&stack, thread, "stack");
    const struct wait_kind *kind = find_wait_kind(stack.data);
    buf_puts(cause, "waits in the kernel");
    if (function.length > 1)
        buf_printf(cause, " (%s)", function.data);
    if (kind)
        buf_printf(cause, " for %s", kind->what);
    if (!add_open_file(thread, cause) && kind && kind->mount_type)
        add_mounts(kind->mount_type, cause);
    buf_printf(cause, "; %s", kind ? kind->remedy : "see dmesg");
}

/* Returns false if nothing shows that keeps the thread from ending. */
static bool explain_thread(pid_t thread, struct buf *cause)
{
    AUTO_BUF struct buf status = { 0 };
    process_read(&status, thread, "status");
    char state = *status_value(&status, "State");
    long tracer = strtol(status_value(&status, "TracerPid"), NULL, 10);
    if (state == 'D') {
        if (!explain_freezer(thread, cause))
            explain_wait(thread, cause);
    } else if (tracer && (state == 'Z' || state == 't')) {
        buf_printf(cause, "is held by a debugger, pid %ld; end that", tracer);
    } else if (state != 'Z' && kill(thread, 0) < 0 && errno == EPERM) {
        buf_printf(cause, "runs as uid %ld, whom the agent may not kill; kill it as root",
                   strtol(status_value(&status, "Uid"), NULL, 10));
    } else {
        return false;
    }
    return true;
}

static bool explain_process(pid_t pid, struct buf *cause)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    DIR *threads = opendir(path);
    bool is_explained = false;
    if (!threads)
        return false;
    for (const struct dirent *entry; !is_explained && (entry = readdir(threads)) != NULL;) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        is_explained = thread > 0 && explain_thread(thread, cause);
    }
    closedir(threads);
    return is_explained;
}

/* Lists pids, each followed by white space. A probe is in the cgroup but is no descendant. */
static void list_survivors(const struct stuck_watch *watch, struct buf *pids)
{
    AUTO(process_list_free) struct process_list descendants = process_list_of(getpid());
    kernel_file_read(pids, cgroup_path(watch->cgroup, MEMORY), "cgroup.procs");
    for (size_t i = 0; i < descendants.count; i++)
        buf_printf(pids, "%d\n", descendants.items[i].pid);
    if (watch->orphan)
        buf_printf(pids, "%d\n", watch->orphan);
}

static void describe(const struct stuck_watch *watch, struct buf *text)
{
    AUTO_BUF struct buf pids = { 0 };
    AUTO_BUF struct buf cause = { 0 };
    AUTO_BUF struct buf name = { 0 };
    pid_t chosen = 0;
    list_survivors(watch, &pids);
    for (char *rest = pids.data; text_is_set(rest) && !cause.length;) {
        pid_t pid = (pid_t)strtol(strsep(&rest, "\n"), NULL, 10);
        if (pid > 0 && (explain_process(pid, &cause) || !chosen))
            chosen = pid;
    }
    if (!process_read(&name, chosen, "comm") || !name.length) {
        buf_puts(text, "one of its processes has survived SIGKILL");
        return;
    }
    text_escape(text, name.data, name.length - 1);
    buf_printf(
        text, " (pid %d) %s", chosen,
        text_or(cause.data, "has not ended yet, as when the kernel has much memory to free"));
}

void stuck_watch_step(struct stuck_watch *watch)
{
    int64_t now_ms = clock_monotonic_ms();
    bool is_first = !watch->next_look_ms;
    if (now_ms < watch->next_look_ms)
        return;
    watch->next_look_ms = now_ms + PATIENCE_MS;
    if (is_first)
        return;
    AUTO_BUF struct buf text = { 0 };
    struct run_note note = { .cannot_die = true };
    describe(watch, &text);
    snprintf(note.message, sizeof(note.message), "%s", text.data);
    struct run_note present;
    if (!run_file_read_note(watch->run_id, &present) || !text_equal(note.message, present.message))
        run_file_write_note(watch->run_id, &note);
}
