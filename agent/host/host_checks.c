#include "agent/host/host_checks.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/work_dir_monitor.h"
#include "agent/runtime/executable.h"
#include "agent/runtime/work_dir_flaws.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/worker.h"

enum { POLL_MS = 20, KEPT_OUTPUT = 300, PROBE_SIZE = 4096 };
/* On a disk that tasks keep busy, one small write can honestly take most of a minute. */
enum { DISK_TIMEOUT_FACTOR = 4 };
/* Tasks wait while the disk is full, so its room is looked at more often then. */
enum { SPACE_INTERVAL_MS = 250, FULL_INTERVAL_MS = 50 };

struct finding {
    char *error;
    char *fault;
    char *flaws; /* of the work directory; they pause no offers, since many tasks do not mind */
    bool is_full;
    struct disk_space disk;
    bool has_new_spool;
};

struct check {
    struct host_checks *checks;
    void (*perform)(struct host_checks *checks, struct finding *finding);
    const char *timeout_fault; /* the fault to report if `perform` does not return */
    int64_t timeout_ms;
    int64_t interval_ms;
    struct worker *worker;
    struct event *timer; /* fires for the next check or, during one, at its deadline */
    struct work_item work;
    bool is_running;
    struct finding fresh; /* belongs to the worker during a check */
    struct finding last;
};

enum { DISK, SPACE, PROGRAM, CHECKS };

struct host_checks {
    const struct host_check_settings *settings;
    const struct host_check_handlers *handlers;
    void *context;
    char *holder;
    struct work_dir_monitor monitor; /* only the thread of SPACE uses it */
    struct check items[CHECKS];
    atomic_bool stopping;
};

/* ---- The disk and the cgroups */

static int write_probe(const char *work_dir)
{
    static const char page[PROBE_SIZE];
    AUTO_FREE char *path = xasprintf("%s/.probe", work_dir);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 || write_all(fd, page, sizeof(page)) < 0 || fdatasync(fd) < 0 ? errno : 0;
}

static char *describe_flaws(const char *work_dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct buf all = { 0 };
    struct work_dir_flaws flaws = work_dir_find_flaws(work_dir, NULL, &arena);
    for (size_t i = 0; i < flaws.count; i++) {
        buf_separate(&all, ". And ");
        buf_puts(&all, flaws.items[i].text);
    }
    return all.data;
}

static void check_disk(struct host_checks *checks, struct finding *finding)
{
    const struct host_check_settings *settings = checks->settings;
    finding->flaws = describe_flaws(settings->work_dir);
    int problem = write_probe(settings->work_dir);
    /* Tasks can fill a disk, and use up descriptors or memory, so none of those is a fault of the
     * host. */
    if (problem == EMFILE || problem == ENFILE || problem == ENOMEM)
        return;
    struct error err;
    if (cgroup_roots_check(settings->cgroups, &err) < 0)
        finding->fault = xasprintf("has broken cgroups: %s", err.text);
    else if (problem && problem != ENOSPC && problem != EDQUOT)
        finding->fault = xasprintf("cannot write to %s: %s", settings->work_dir, strerror(problem));
    else
        finding->is_full = problem != 0;
}

/* ---- The room and the layout */

static void check_space(struct host_checks *checks, struct finding *finding)
{
    const char *work_dir = checks->settings->work_dir;
    struct error err;
    if (work_dir_monitor_repair(&checks->monitor, &finding->has_new_spool, &err) < 0)
        finding->error = xasprintf("cannot %s", err.text);
    finding->disk = disk_space_of(work_dir);
    finding->is_full = disk_is_full(finding->disk, checks->settings->min_free_disk);
}

/* ---- The operator's program */

static int spawn(const char *program, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int problem = posix_spawn(pid, program, &actions, &attributes,
                              (char *const[]){ (char *)program, NULL }, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static bool read_some(int fd, struct buf *output, int wait_ms)
{
    char chunk[KEPT_OUTPUT];
    ssize_t got = poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms) > 0
                      ? read(fd, chunk, sizeof(chunk))
                      : -1;
    if (got > 0 && output->length < KEPT_OUTPUT)
        buf_add(output, chunk, (size_t)got);
    if (got == 0)
        poll(NULL, 0, MIN(wait_ms, 1));
    return got > 0;
}

/* Returns false if the program had to be killed. Whatever it leaves behind is killed in any
 * case. */
static bool await(struct host_checks *checks, pid_t pid, int fd, struct buf *output, int *status)
{
    int64_t deadline_ms = clock_monotonic_ms() + checks->settings->timeout_ms;
    siginfo_t ended = { 0 };
    while (!ended.si_pid && !checks->stopping && clock_monotonic_ms() < deadline_ms) {
        read_some(fd, output, POLL_MS);
        waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    }
    kill(-pid, SIGKILL);
    read_some(fd, output, 0);
    waitpid(pid, status, 0);
    return ended.si_pid != 0;
}

static void run_program(struct host_checks *checks, struct finding *finding)
{
    const char *program = checks->settings->program;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO_CLOSE int reading = ends[0];
    AUTO_BUF struct buf output = { 0 };
    pid_t pid;
    int status = 0;
    int problem = spawn(program, ends[1], &pid);
    close(ends[1]);
    if (problem) {
        executable_explain(program, &output);
        finding->fault = xasprintf("cannot run its health check %s: %s", program,
                                   text_or(output.data, strerror(problem)));
    } else if (!await(checks, pid, reading, &output, &status)) {
        finding->fault = xasprintf("fails its health check: %s took more than %s", program,
                                   format_duration(checks->settings->timeout_ms).text);
    } else if (status != 0) {
        char *said = output.length ? text_trim(output.data) : NULL;
        finding->fault = xasprintf("fails its health check: %s %s %d%s%.*s", program,
                                   WIFEXITED(status) ? "exited with" : "was killed by signal",
                                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                                   text_is_set(said) ? ": " : "",
                                   (int)strcspn(text_or(said, ""), "\n"), text_or(said, ""));
    }
}

/* ---- Scheduling and reporting */

static void clear(struct finding *finding)
{
    replace_string(&finding->error, NULL);
    replace_string(&finding->fault, NULL);
    replace_string(&finding->flaws, NULL);
}

/* The holder comes first, since the master cuts a long text short. */
static char *describe_full_disk(const struct host_checks *checks)
{
    const struct host_check_settings *settings = checks->settings;
    if (checks->holder)
        return xasprintf("has a full disk, with most of it taken by %s, under %s", checks->holder,
                         settings->work_dir);
    return xasprintf("has a full disk under %s", settings->work_dir);
}

static void report(const struct host_checks *checks)
{
    const char *error = NULL;
    const char *fault = NULL;
    AUTO_FREE char *full = describe_full_disk(checks);
    for (size_t i = 0; i < CHECKS; i++) {
        const struct finding *finding = &checks->items[i].last;
        error = text_or(error, text_or(finding->error, finding->is_full ? full : NULL));
        fault = text_or(fault, finding->fault);
    }
    checks->handlers->on_health(checks->context, error, fault);
}

static void run_check(struct work_item *work)
{
    struct check *check = CONTAINER_OF(work, struct check, work);
    check->perform(check->checks, &check->fresh);
    if (check->fresh.fault)
        text_repair(check->fresh.fault);
    if (check->fresh.error)
        text_repair(check->fresh.error);
}

static void on_checked(struct work_item *work)
{
    struct check *check = CONTAINER_OF(work, struct check, work);
    struct host_checks *checks = check->checks;
    assert(check->is_running);
    if (check->fresh.flaws && !text_equal(check->fresh.flaws, check->last.flaws))
        log_warn("work directory is unfit for tasks reason=%s", check->fresh.flaws);
    else if (check->last.flaws && !check->fresh.flaws)
        log_info("work directory is fit for tasks again");
    clear(&check->last);
    check->last = check->fresh;
    check->fresh = (struct finding){ 0 };
    check->is_running = false;
    if (checks->stopping)
        return;
    event_after(check->timer, check->last.is_full ? MIN(check->interval_ms, FULL_INTERVAL_MS)
                                                  : check->interval_ms);
    report(checks);
    if (check->last.has_new_spool)
        checks->handlers->on_new_spool(checks->context);
    if (check == &checks->items[SPACE])
        checks->handlers->on_space(checks->context, check->last.disk);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct check *check = argument;
    if (check->is_running) {
        clear(&check->last);
        check->last.fault = xstrdup(check->timeout_fault);
        report(check->checks);
        return;
    }
    check->is_running = true;
    event_after(check->timer, check->timeout_ms);
    worker_submit(check->worker, &check->work);
}

static void start(struct event_base *base, struct check *check, struct check described)
{
    *check = described;
    check->work = (struct work_item){ .run = run_check, .done = on_checked };
    check->worker = worker_create(base);
    check->timer = evtimer_new(base, on_timer, check);
    event_soon(check->timer);
}

struct host_checks *host_checks_create(struct event_base *base,
                                       const struct host_check_settings *settings,
                                       const struct host_check_handlers *handlers, void *context)
{
    struct host_checks *checks =
        NEW(struct host_checks, .settings = settings, .handlers = handlers, .context = context,
            .monitor = work_dir_monitor_begin(settings->work_dir));
    start(base, &checks->items[DISK],
          (struct check){ .checks = checks,
                          .perform = check_disk,
                          .timeout_fault = "has a disk that does not answer",
                          .timeout_ms = DISK_TIMEOUT_FACTOR * settings->timeout_ms,
                          .interval_ms = settings->interval_ms });
    start(base, &checks->items[SPACE],
          (struct check){ .checks = checks,
                          .perform = check_space,
                          .timeout_fault = "has a disk that does not answer",
                          .timeout_ms = DISK_TIMEOUT_FACTOR * settings->timeout_ms,
                          .interval_ms = SPACE_INTERVAL_MS });
    if (!settings->program)
        return checks;
    start(base, &checks->items[PROGRAM],
          (struct check){ .checks = checks,
                          .perform = run_program,
                          .timeout_fault = "has a health check that hangs and cannot be killed",
                          .timeout_ms = 2 * settings->timeout_ms + SECOND_MS,
                          .interval_ms = settings->interval_ms,
                          .last.error = xstrdup("is running its first health check") });
    report(checks);
    return checks;
}

void host_checks_destroy(struct host_checks *checks)
{
    if (!checks)
        return;
    checks->stopping = true;
    for (size_t i = 0; i < CHECKS; i++) {
        worker_destroy(checks->items[i].worker);
        event_destroy(checks->items[i].timer);
        clear(&checks->items[i].last);
    }
    work_dir_monitor_free(&checks->monitor);
    free(checks->holder);
    free(checks);
}

void host_checks_set_holder(struct host_checks *checks, const char *holder)
{
    replace_string(&checks->holder, holder);
    report(checks);
}

void host_checks_check_disk_now(struct host_checks *checks)
{
    for (size_t i = DISK; i <= SPACE; i++) {
        if (!checks->items[i].is_running)
            event_soon(checks->items[i].timer);
    }
}
