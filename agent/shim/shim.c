#include "agent/shim/shim.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/process_tree.h"
#include "agent/shim/report.h"
#include "agent/shim/run_file.h"
#include "agent/shim/task.h"
#include "common/base/system.h"
#include "common/base/units.h"

/* A process can fork between being found and being killed, so killing is repeated. */
enum { FIRST_SWEEP_MS = 5, MAX_SWEEP_MS = SECOND_MS };

/* A fetch that has been silent for this long, or for half of its timeout, is shown as stalled. */
enum { STALL_NOTICE_MS = 5 * SECOND_MS };
/* More than a pipe holds. */
enum { MAX_LAST_REPORTS = 1024 };

struct shim {
    const char *run_id;
    int run_fd;
    int signals;
    int report; /* until the child has executed or failed */
    pid_t task;
    bool task_reaped;
    int64_t kill_at_ms; /* when to send SIGKILL next */
    int64_t sweep_ms;
    struct run_end end;
    struct error failure;

    bool fetching;
    struct run_note note;
    int64_t stall_timeout_ms;
    int64_t progress_ms; /* when the fetcher last made any */
};

static void signal_task(const struct shim *shim, int signal)
{
    /* The group as a whole cannot be outrun by forking, but its number is ours only until the
     * reaping. */
    pid_t group = shim->task_reaped ? 0 : shim->task;
    if (!signal_descendants(signal, group) || group)
        kill(-shim->task, signal);
}

/* The first failure is the cause of any other. */
static void fail_start(struct shim *shim, int exit_code, const char *message)
{
    shim->fetching = false;
    if (shim->end.ending == RUN_NOT_STARTED)
        return;
    error_set(&shim->failure, "%s", message);
    shim->end = (struct run_end){ RUN_NOT_STARTED, exit_code, shim->end.killed,
                                  .message = shim->failure.text };
}

static void note_progress(struct shim *shim, const char *message)
{
    shim->fetching = true;
    shim->progress_ms = clock_monotonic_ms();
    shim->note.stalled = false;
    snprintf(shim->note.message, sizeof(shim->note.message), "%s", message);
    run_note_write(shim->run_id, &shim->note);
}

static void read_report(struct shim *shim)
{
    struct report report;
    ssize_t got = read(shim->report, &report, sizeof(report));
    report.message.text[sizeof(report.message.text) - 1] = '\0';
    if (got < 0 && !shim->task_reaped)
        return;
    if (got != (ssize_t)sizeof(report)) {
        AUTO_FREE char *message = xasprintf("it was killed while %s", shim->note.message);
        if (shim->fetching)
            fail_start(shim, 0, message);
        if (shim->end.ending == RUN_EXITED)
            run_file_note_started(shim->run_fd);
        close_if_open(&shim->report);
    } else if (report.kind == REPORT_FAILED) {
        fail_start(shim, report.exit_code, report.message.text);
    } else if (report.kind == REPORT_FETCHING && shim->end.ending == RUN_EXITED) {
        note_progress(shim, report.message.text);
    } else {
        shim->fetching = false;
    }
}

static int64_t stall_deadline(const struct shim *shim)
{
    if (!shim->fetching)
        return NEVER;
    return shim->progress_ms + (shim->note.stalled
                                    ? shim->stall_timeout_ms
                                    : MIN(shim->stall_timeout_ms / 2, (int64_t)STALL_NOTICE_MS));
}

/* Watched from here, so that a hung file server or hadoop client counts as well. */
static void watch_fetch(struct shim *shim)
{
    if (clock_monotonic_ms() < stall_deadline(shim))
        return;
    struct short_text timeout = format_duration(shim->stall_timeout_ms);
    if (shim->note.stalled) {
        AUTO_FREE char *message = xasprintf("%.900s: no progress for %s (--fetcher_stall_timeout)",
                                            shim->note.message, timeout.text);
        fail_start(shim, 0, message);
        shim->kill_at_ms = 0;
        return;
    }
    struct run_note stalled = { .stalled = true };
    snprintf(stalled.message, sizeof(stalled.message),
             "%.900s: stalled, and will fail after %s without progress", shim->note.message,
             timeout.text);
    shim->note.stalled = true;
    run_note_write(shim->run_id, &stalled);
}

/* Returns whether any process is left. */
static bool reap(struct shim *shim)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid != shim->task || shim->task_reaped)
            continue;
        shim->task_reaped = true;
        for (int i = 0; i < MAX_LAST_REPORTS && shim->report >= 0; i++)
            read_report(shim);
        if (shim->end.ending == RUN_EXITED)
            shim->end.status = status;
        /* What it leaves behind goes at once, unless a kill has granted them all a grace period. */
        if (!shim->end.killed)
            shim->kill_at_ms = 0;
    }
    return pid == 0;
}

/* A later request can only shorten the grace period. */
static void begin_kill(struct shim *shim, int grace_ms)
{
    if (!shim->end.killed && !shim->task_reaped) {
        shim->end.killed = true;
        signal_task(shim, SIGTERM);
        signal_task(shim, SIGCONT);
    }
    shim->kill_at_ms = MIN(shim->kill_at_ms, clock_monotonic_ms() + grace_ms);
}

static void wait_for_news(struct shim *shim)
{
    struct pollfd sources[] = { { shim->signals, POLLIN, 0 }, { shim->report, POLLIN, 0 } };
    int64_t wait_ms = MIN(shim->kill_at_ms, stall_deadline(shim)) - clock_monotonic_ms();
    poll(sources, COUNT_OF(sources), (int)MIN(MAX(wait_ms, 0), INT32_MAX));
    if (sources[1].revents)
        read_report(shim);
    watch_fetch(shim);
    struct signalfd_siginfo signal;
    /* A task that had ended before the request came was not killed by it. */
    if (sources[0].revents && read(shim->signals, &signal, sizeof(signal)) > 0 &&
        signal.ssi_signo != SIGCHLD && reap(shim))
        begin_kill(shim, signal.ssi_int);
}

static void supervise(struct shim *shim)
{
    while (reap(shim)) {
        if (clock_monotonic_ms() >= shim->kill_at_ms) {
            signal_task(shim, SIGKILL);
            shim->sweep_ms = MIN(MAX(2 * shim->sweep_ms, FIRST_SWEEP_MS), MAX_SWEEP_MS);
            shim->kill_at_ms = clock_monotonic_ms() + shim->sweep_ms;
        }
        wait_for_news(shim);
    }
}

static int spawn(struct shim *shim, const struct packet *start)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SHIM_KILL_SIGNAL);
    shim->signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    int report[2];
    pid_t self = getpid();
    if (shim->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(report, O_CLOEXEC) < 0 ||
        (shim->task = fork()) < 0)
        return error_sys(&shim->failure, errno, "create a process");
    if (shim->task == 0)
        task_become(start, self, shim->run_fd, report[1]);
    close(report[1]);
    shim->report = report[0];
    fcntl(shim->report, F_SETFL, O_NONBLOCK);
    return 0;
}

static uint64_t size_of_output(const char *run_id, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", SANDBOXES_DIRECTORY, run_id, name);
    struct stat status;
    return lstat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static void claim(int run_fd, struct run_facts *facts)
{
    if (!run_file_lock(run_fd))
        _exit(EXIT_SUCCESS);
    run_file_parse(run_fd, facts);
    if (facts->ended)
        _exit(EXIT_SUCCESS);
}

void shim_run(const struct packet *start, int run_fd)
{
    struct run_facts facts;
    claim(run_fd, &facts);
    if (facts.task)
        shim_clean_up(start->run_id, run_fd, false);
    struct shim shim = { .run_id = start->run_id,
                         .run_fd = run_fd,
                         .kill_at_ms = NEVER,
                         .stall_timeout_ms = packet_number(start, "stall_timeout_ms") };
    if (spawn(&shim, start) == 0)
        supervise(&shim);
    else
        shim.end = (struct run_end){ RUN_NOT_STARTED, .message = shim.failure.text };
    shim.end.output_bytes =
        size_of_output(start->run_id, "stdout") + size_of_output(start->run_id, "stderr");
    run_file_note_ended(run_fd, &shim.end);
    _exit(EXIT_SUCCESS);
}

void shim_clean_up(const char *run_id, int run_fd, bool just_now)
{
    struct run_facts facts;
    claim(run_fd, &facts);
    for (int pause_ms = FIRST_SWEEP_MS;
         facts.task && kill_strays(run_id, just_now ? facts.task : 0);
         pause_ms = MIN(2 * pause_ms, MAX_SWEEP_MS))
        poll(NULL, 0, pause_ms);
    run_file_note_ended(
        run_fd,
        &(struct run_end){
            RUN_LOST,
            .message = facts.task ? "something killed the mezzo-shim process that looked after it"
                                  : "its start was interrupted" });
    _exit(EXIT_SUCCESS);
}
