#include "agent/shim/shim.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/shim/process_tree.h"
#include "agent/shim/run_file.h"
#include "agent/shim/task.h"
#include "common/base/system.h"

/* A process can fork between being found and being killed, so killing is repeated. */
enum { FIRST_SWEEP_MS = 5, MAX_SWEEP_MS = SECOND_MS };

struct shim {
    int run_fd;
    int signals;
    int report; /* until the child has executed or failed */
    pid_t task;
    bool task_reaped;
    int64_t kill_at_ms; /* when to send SIGKILL next */
    int64_t sweep_ms;
    struct run_end end;
    struct setup_failure failure;
};

static void signal_task(const struct shim *shim, int signal)
{
    /* The group as a whole cannot be outrun by forking, but its number is ours only until the
     * reaping. */
    pid_t group = shim->task_reaped ? 0 : shim->task;
    if (!signal_descendants(signal, group) || group)
        kill(-shim->task, signal);
}

static void read_report(struct shim *shim)
{
    if (read(shim->report, &shim->failure, sizeof(shim->failure)) == (ssize_t)sizeof(shim->failure))
        shim->end = (struct run_end){ RUN_NOT_STARTED, shim->failure.exit_code,
                                      .message = shim->failure.error.text };
    else
        run_file_note_started(shim->run_fd);
    close_if_open(&shim->report);
}

/* Returns whether any process is left. */
static bool reap(struct shim *shim)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid != shim->task || shim->task_reaped)
            continue;
        if (shim->report >= 0)
            read_report(shim);
        if (shim->end.ending == RUN_EXITED)
            shim->end.status = status;
        shim->task_reaped = true;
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
    int64_t wait_ms =
        shim->kill_at_ms == NEVER ? -1 : MAX(shim->kill_at_ms - clock_monotonic_ms(), 0);
    poll(sources, COUNT_OF(sources), (int)wait_ms);
    if (sources[1].revents)
        read_report(shim);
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
        return error_sys(&shim->failure.error, errno, "create a process");
    if (shim->task == 0)
        task_become(start, self, shim->run_fd, report[1]);
    close(report[1]);
    shim->report = report[0];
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
    struct shim shim = { .run_fd = run_fd, .kill_at_ms = NEVER };
    if (spawn(&shim, start) == 0)
        supervise(&shim);
    else
        shim.end = (struct run_end){ RUN_NOT_STARTED, .message = shim.failure.error.text };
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
