#include "agent/helpers/shim/fetcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/shim/cgroup_limits.h"
#include "agent/runtime/report.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { FIRST_SPARE_FD = FETCHER_CACHE_FD + 1 };

/* A cache that cannot be had is no reason to fail a task: the fetcher says so, and does without. */
static int open_cache(const char *parent, const struct user_account *user)
{
    struct error ignored;
    AUTO_FREE char *path = xasprintf("%s/%u", parent, user->uid);
    if (!*parent || make_directories(parent, 0711, &ignored) < 0)
        return -1;
    mkdir(path, 0700);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    /* Two tasks may get here at once. The directory is given away only if its parent is root's
     * alone, since otherwise it could be anything. */
    struct stat above;
    if (fd >= 0 && geteuid() == 0 && fstatat(fd, "..", &above, 0) == 0 && above.st_uid == 0 &&
        !(above.st_mode & (S_IWGRP | S_IWOTH)) && fchown(fd, user->uid, user->gid) < 0)
        close_if_open(&fd);
    return fd;
}

static int64_t memory_limit(const struct packet *start)
{
    int64_t own = packet_number(start, KEY_MEM_CAP);
    int64_t allowance = packet_number(start, KEY_FETCHER_MEMORY);
    return own > INT64_MAX - allowance ? INT64_MAX : own + allowance;
}

int fetcher_confine(const struct cgroup *cgroup, const struct packet *start, struct error *err)
{
    if (!cgroup_exists(cgroup))
        return 0;
    /* The first value of a key is the one that counts. */
    AUTO_BUF struct buf limits = { 0 };
    packet_begin(&limits, start->verb, start->run_id);
    packet_add_number(&limits, KEY_MEM_CAP, memory_limit(start));
    packet_add_all(&limits, start);
    struct packet raised = packet_open(limits.data);
    return cgroup_create(cgroup, err) < 0 ? -1 : cgroup_limits_set(cgroup, &raised, true, err);
}

bool fetcher_ran_out_of_memory(const struct cgroup *cgroup, const struct packet *start,
                               const char *doing, struct error *failure)
{
    if (cgroup_metric(cgroup, OOM_KILLS) <= 0)
        return false;
    error_set(failure,
              "%.700s: it took more than %s of memory, which is the task's own and the "
              "agent's --fetcher_memory; ask for more, as with --mem",
              doing, format_size(memory_limit(start)).text);
    return true;
}

int fetcher_prepare(struct fetcher *fetcher, const struct packet *start,
                    const struct user_account *user, struct error *err)
{
    const char *program = packet_text(start, KEY_FETCHER);
    *fetcher = (struct fetcher){ .program = -1, .cache = -1 };
    if (!*program)
        return 0;
    fetcher->program = open(program, O_PATH | O_CLOEXEC);
    if (fetcher->program < 0)
        return error_sys(err, errno, "open the fetcher %s", program);
    fetcher->cache = open_cache(packet_text(start, KEY_CACHE), user);
    return 0;
}

/* The fetcher has the task's environment, so that a task can bring its own proxy or CA; but the
 * task's libraries are not for the fetcher. */
static void adapt_environment(const struct packet *start)
{
    unsetenv("LD_PRELOAD");
    unsetenv("LD_LIBRARY_PATH");
    for (const char *variable = packet_first(start, KEY_FETCHER_ENV); variable;
         variable = packet_next(start, KEY_FETCHER_ENV, variable)) {
        AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));
        setenv(name, variable + strlen(name) + 1, text_equal(name, "PATH"));
    }
}

int fetcher_pass_packet(const struct packet *start)
{
    AUTO_BUF struct buf whole = { 0 };
    AUTO_CLOSE int fd = memfd_create("start", MFD_CLOEXEC);
    packet_copy(&whole, start);
    if (fd < 0 || write_all(fd, whole.data, whole.length) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return dup2(fd, STDIN_FILENO);
}

static _Noreturn void become_fetcher(const struct fetcher *fetcher, const struct packet *start,
                                     int report_fd)
{
    struct report failure = { .kind = REPORT_FAILED };
    struct cgroup_procs procs = fetcher->procs;
    if (cgroup_enter(&procs, &failure.message) < 0) {
        write_all(report_fd, &failure, sizeof(failure));
        _exit(EXIT_FAILURE);
    }
    /* The descriptors are moved out of the way first, since any of them may have a number that
     * another is to get. */
    int program = fcntl(fetcher->program, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    int report = fcntl(report_fd, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    int cache = fetcher->cache < 0 ? -1 : fcntl(fetcher->cache, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    close(FETCHER_CACHE_FD);
    adapt_environment(start);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(report, REPORT_FD) >= 0 && (cache < 0 || dup2(cache, FETCHER_CACHE_FD) >= 0) &&
        fetcher_pass_packet(start) >= 0)
        fexecve(program, (char *const[]){ (char *)"mezzo-fetch", NULL }, environ);
    error_sys(&failure.message, errno, "execute the fetcher %s", packet_text(start, KEY_FETCHER));
    write_all(report, &failure, sizeof(failure));
    _exit(EXIT_FAILURE);
}

int fetcher_run(const struct fetcher *fetcher, const struct packet *start, int report_fd,
                struct error *err)
{
    if (fetcher->program < 0)
        return 0;
    struct report report = { .kind = REPORT_FETCHING };
    error_set(&report.message, "starting the fetcher");
    write_all(report_fd, &report, sizeof(report));
    int status = 0;
    pid_t pid = fork();
    if (pid == 0)
        become_fetcher(fetcher, start, report_fd);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_sys(err, errno, "create a process for the fetcher");
    /* If the fetcher has reported a cause, the shim keeps that one and drops this error. */
    if (WIFSIGNALED(status))
        return error_set(err, "the fetcher was killed by signal %d", WTERMSIG(status));
    if (status != 0)
        return error_set(err, "the fetcher exited with status %d; see the sandbox's stderr",
                         WEXITSTATUS(status));
    report.kind = REPORT_FETCHED;
    write_all(report_fd, &report, sizeof(report));
    return 0;
}
