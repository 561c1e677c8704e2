#include "agent/helpers/shim/shim.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/shim/capture.h"
#include "agent/helpers/shim/cgroup_limits.h"
#include "agent/helpers/shim/child.h"
#include "agent/helpers/shim/fetcher.h"
#include "agent/helpers/shim/input.h"
#include "agent/helpers/shim/oom.h"
#include "agent/helpers/shim/post_mortem.h"
#include "agent/helpers/shim/startup.h"
#include "agent/helpers/shim/stuck.h"
#include "agent/runtime/descriptor.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/program.h"
#include "agent/runtime/work_dir.h"
#include "common/base/system.h"
#include "common/base/units.h"

/* A process can fork between being found and being killed, so killing is repeated. */
enum { FIRST_SWEEP_MS = 5, MAX_SWEEP_MS = SECOND_MS };
/* This is more reports, or pieces of output, than a pipe holds. */
enum { MAX_LAST_READS = 1024 };
/* How long the shim waits for the processes that a task leaves behind, which may be filters of its
 * output; and for the last output of a task that was killed, if the disk is full. */
enum { DRAIN_MS = 2 * SECOND_MS };
/* Nothing tells the shim of room on the disk, of credit, or of a container's end. So it looks
 * again, after a pause that doubles up to this. */
enum { MAX_RETRY_MS = 50 };

struct shim {
    const struct packet *start;
    int run_fd;
    int signals;
    int sandbox; /* from watch_sandbox, once the task has started */
    struct cgroup cgroup;
    struct cgroup fetcher_cgroup; /* zeroed if there is nothing to fetch, and after the fetch */
    struct startup startup;
    struct input input;
    struct capture outputs[2];
    struct oom_watch memory;
    struct stuck_watch stuck;
    int64_t process_limit;

    bool has_image;
    pid_t task;
    bool task_reaped;
    int64_t time_is_up_ms;
    int64_t kill_at_ms;    /* when to send SIGKILL next */
    int64_t sweep_ms;      /* the pause between SIGKILLs; 0 until the first */
    int64_t drain_ends_ms; /* NEVER unless the task has ended by itself */
    bool was_killed_unasked;
    bool was_asked_to_end;
    bool killed_leftovers;
    bool killed_filter;
    int64_t last_output_ms;
    int64_t retry_ms; /* 0 unless it has to look again */
    struct run_end end;
};

/* Podman is spared, so that it leaves nothing half made. */
static void signal_container(const struct shim *shim, int signal)
{
    pid_t init = container_init_pid(shim->run_fd);
    bool is_starting = shim->startup.report >= 0;
    if (init)
        process_signal_descendants(init, signal, 0);
    if (init && signal == SIGKILL)
        kill(init, SIGKILL);
    if (!shim->task_reaped && (is_starting || shim->sweep_ms == MAX_SWEEP_MS))
        kill(-shim->task, signal);
}

static void signal_task(const struct shim *shim, int signal)
{
    /* A signal to the process group also reaches processes that are forking. But the group's id may
     * be reused once the task is reaped. */
    pid_t group = shim->task_reaped ? 0 : shim->task;
    if (signal == SIGKILL)
        cgroup_kill(&shim->cgroup);
    if (shim->has_image)
        signal_container(shim, signal);
    else if (!process_signal_descendants(getpid(), signal, group) || group)
        kill(-shim->task, signal);
}

/* Returns the open sandbox, or -1. From now on the shim gets SIGIO when the sandbox's mode may have
 * changed, as it does when a task unpacks an archive that has an entry for ".". This uses dnotify
 * because the kernel gives a user only 128 inotify instances, and every shim is root's. */
static int watch_sandbox(const char *run_id)
{
    AUTO_FREE char *path = xasprintf("%s/%s", SANDBOXES_DIRECTORY, run_id);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    fcntl(fd, F_NOTIFY, DN_ATTRIB | DN_MULTISHOT);
    work_dir_make_sandbox_private(AT_FDCWD, path);
    return fd;
}

static void read_report(struct shim *shim)
{
    if (!startup_read(&shim->startup, shim->task_reaped))
        return;
    cgroup_remove(&shim->fetcher_cgroup);
    shim->fetcher_cgroup = (struct cgroup){ 0 };
    run_file_record_started(shim->run_fd);
    shim->sandbox = watch_sandbox(shim->start->run_id);
    if (shim->has_image)
        shim->memory.ancestor = container_init_pid(shim->run_fd);
    if (packet_has_number(shim->start, KEY_TIME_LIMIT_MS))
        shim->time_is_up_ms = clock_monotonic_ms() + packet_number(shim->start, KEY_TIME_LIMIT_MS);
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
        for (int i = 0; i < MAX_LAST_READS && shim->startup.report >= 0; i++)
            read_report(shim);
        shim->end.status = status;
        shim->was_killed_unasked =
            !shim->sweep_ms && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        shim->time_is_up_ms = NEVER;
        /* A killed task's processes have had their grace period already. */
        if (shim->startup.has_failed && !shim->end.killed)
            shim->kill_at_ms = 0;
        else if (!shim->end.killed && !shim->sweep_ms)
            shim->drain_ends_ms = clock_monotonic_ms() + DRAIN_MS;
    }
    /* Podman may leave a daemon here that serves other containers too. */
    return pid == 0 && (!shim->has_image || !shim->task_reaped || container_init_pid(shim->run_fd));
}

/* A later request can only shorten the grace period. */
static void begin_kill(struct shim *shim, int grace_ms)
{
    if (!shim->end.killed && !shim->task_reaped && !shim->sweep_ms) {
        shim->end.killed = true;
        signal_task(shim, SIGTERM);
        signal_task(shim, SIGCONT);
    }
    shim->kill_at_ms = MIN(shim->kill_at_ms, clock_monotonic_ms() + grace_ms);
}

static void enforce_limits(struct shim *shim)
{
    bool time_is_up = clock_monotonic_ms() >= shim->time_is_up_ms;
    if (time_is_up) {
        shim->time_is_up_ms = NEVER;
        shim->end.failure = shim->end.killed ? RUN_FAILURE_NONE : RUN_FAILURE_TIME;
    }
    /* A task that has lost one process to the kernel cannot be trusted to notice. */
    if (oom_watch_check(&shim->memory) || startup_watch(&shim->startup) || time_is_up)
        shim->kill_at_ms = 0;
}

static bool has_pending_output(const struct shim *shim)
{
    return capture_has_pending(&shim->outputs[0]) || capture_has_pending(&shim->outputs[1]);
}

/* The process chooses what its input is, so nothing is opened for reading but a pipe. */
static int open_input_pipe(pid_t pid, ino_t ignored)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/0", pid);
    AUTO_CLOSE int input = open(link, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fstat(input, &status) < 0 || !S_ISFIFO(status.st_mode) || status.st_ino == ignored)
        return -1;
    AUTO_FREE char *own_link = descriptor_path(input);
    return open(own_link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Tells a filter of the task's output, such as the `tee` of `exec > >(tee log)`, from the other
 * processes that a task may leave behind. An unfinished filter reads a pipe that has no writer
 * left, and is still at work on what that held: some of it is unread, or `has_just_written` says
 * that output is still coming. `own_input` is the task's standard input, which does not count; it
 * may be -1. */
static bool filter_is_unfinished(int own_input, bool has_just_written)
{
    struct stat own = { 0 };
    fstat(own_input, &own);
    AUTO(process_list_free) struct process_list processes = process_list_of(getpid());
    for (size_t i = 0; i < processes.count; i++) {
        AUTO_CLOSE int input = open_input_pipe(processes.items[i].pid, own.st_ino);
        struct pollfd state = { .fd = input, .events = POLLIN };
        if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP &&
            (state.revents & POLLIN || has_just_written))
            return true;
    }
    return false;
}

/* Time spent waiting for room on the disk does not count against the processes that are left. */
static void watch_drain(struct shim *shim, int64_t blocked_ms)
{
    if (shim->drain_ends_ms == NEVER)
        return;
    shim->drain_ends_ms += blocked_ms;
    if (clock_monotonic_ms() >= shim->drain_ends_ms) {
        shim->drain_ends_ms = NEVER;
        shim->killed_leftovers = true;
        shim->killed_filter = filter_is_unfinished(
            shim->input.pipe[0], clock_monotonic_ms() - shim->last_output_ms < DRAIN_MS / 2);
        shim->kill_at_ms = 0;
    }
}

static int64_t next_deadline(const struct shim *shim)
{
    const int64_t deadlines[] = { shim->kill_at_ms,
                                  shim->drain_ends_ms,
                                  shim->time_is_up_ms,
                                  shim->memory.next_check_ms,
                                  startup_deadline(&shim->startup),
                                  shim->retry_ms ? clock_monotonic_ms() + shim->retry_ms : NEVER };
    int64_t first = NEVER;
    for (size_t i = 0; i < COUNT_OF(deadlines); i++)
        first = MIN(first, deadlines[i]);
    return first;
}

static struct pollfd output_source(const struct capture *capture)
{
    return (struct pollfd){ .fd = capture_has_pending(capture) ? -1 : capture->pipe[0],
                            .events = POLLIN };
}

/* Returns the grace period that was asked for, or -1 if the signal was no request to kill. */
static int read_signal(struct shim *shim)
{
    struct signalfd_siginfo signal;
    if (read(shim->signals, &signal, sizeof(signal)) <= 0 || signal.ssi_signo == SIGCHLD)
        return -1;
    if (signal.ssi_signo == SIGIO) {
        work_dir_make_sandbox_private(shim->sandbox, ".");
        return -1;
    }
    shim->was_asked_to_end = true;
    return MAX(signal.ssi_int, 0);
}

static void wait_for_events(struct shim *shim)
{
    enum { SIGNALS, REPORT, IN, OUT, ERR, ALARM };
    struct pollfd sources[] = {
        [SIGNALS] = { shim->signals, POLLIN },    [REPORT] = { shim->startup.report, POLLIN },
        [IN] = input_awaits(&shim->input),        [OUT] = output_source(&shim->outputs[0]),
        [ERR] = output_source(&shim->outputs[1]), [ALARM] = shim->memory.alarm
    };
    bool must_poll = has_pending_output(shim) || (shim->has_image && shim->drain_ends_ms != NEVER);
    shim->retry_ms = must_poll ? MIN(2 * shim->retry_ms + 1, (int64_t)MAX_RETRY_MS) : 0;
    int64_t wait_ms = next_deadline(shim) - clock_monotonic_ms();
    poll(sources, COUNT_OF(sources), (int)MIN(MAX(wait_ms, 0), INT32_MAX));
    shim->memory.alarm = sources[ALARM];
    if (sources[REPORT].revents)
        read_report(shim);
    enforce_limits(shim);
    if (sources[IN].revents)
        input_step(&shim->input);
    /* Processes whose time is running out must not spend it waiting for a slow reader. */
    bool is_ending = shim->task_reaped || shim->end.killed;
    for (size_t i = 0; i < COUNT_OF(shim->outputs); i++) {
        if ((sources[OUT + i].revents || capture_has_pending(&shim->outputs[i])) &&
            capture_pump(&shim->outputs[i], is_ending ? WAITS_FOR_RESERVE : WAITS_FOR_READER))
            shim->last_output_ms = clock_monotonic_ms();
    }
    int grace_ms = sources[SIGNALS].revents ? read_signal(shim) : -1;
    /* A task that had ended before the request came was not killed by it. */
    if (grace_ms >= 0 && reap(shim))
        begin_kill(shim, grace_ms);
}

/* Returns false if the disk has no room yet for the pending output. */
static bool store_rest(struct capture *capture, enum capture_wait waits_for)
{
    for (int reads = 0; reads < MAX_LAST_READS && capture_pump(capture, waits_for); reads++) {
        if (capture_has_pending(capture))
            return false;
    }
    return capture_finish(capture, waits_for);
}

/* Call this once every process is gone. Only a task that was to be ended gives up on a full
 * disk. */
static void store_last_output(struct shim *shim)
{
    int64_t give_up_ms = NEVER;
    enum capture_wait waits_for = WAITS_FOR_DISK;
    while (!store_rest(&shim->outputs[0], waits_for) || !store_rest(&shim->outputs[1], waits_for)) {
        if (poll(&(struct pollfd){ .fd = shim->signals, .events = POLLIN }, 1, MAX_RETRY_MS) > 0)
            read_signal(shim);
        if (shim->was_asked_to_end || shim->end.failure)
            give_up_ms = MIN(give_up_ms, clock_monotonic_ms() + DRAIN_MS);
        if (clock_monotonic_ms() >= give_up_ms) {
            waits_for = WAITS_FOR_NOTHING;
            if (!shim->end.failure)
                shim->end.killed = true;
        }
    }
}

static void supervise(struct shim *shim)
{
    int64_t blocked_since_ms = 0;
    while (reap(shim)) {
        watch_drain(shim, blocked_since_ms ? clock_monotonic_ms() - blocked_since_ms : 0);
        blocked_since_ms = has_pending_output(shim) ? clock_monotonic_ms() : 0;
        if (clock_monotonic_ms() >= shim->kill_at_ms) {
            /* Killing makes forks fail too, which is not the task's doing. */
            if (!shim->sweep_ms && cgroup_metric(&shim->cgroup, REFUSED_FORKS) <= 0)
                shim->process_limit = 0;
            signal_task(shim, SIGKILL);
            stuck_watch_step(&shim->stuck);
            shim->sweep_ms = MIN(MAX(2 * shim->sweep_ms, FIRST_SWEEP_MS), MAX_SWEEP_MS);
            shim->kill_at_ms = clock_monotonic_ms() + shim->sweep_ms;
        }
        wait_for_events(shim);
    }
    store_last_output(shim);
}

static int open_channel(struct shim *shim, struct error *err)
{
    const struct packet *start = shim->start;
    if (packet_flag(start, KEY_IS_ATTACHED) && spool_writer_create(start->run_id) < 0)
        return error_sys(err, errno, "create the spool for its output");
    if (packet_flag(start, KEY_HAS_INPUT) && input_open(&shim->input, start->run_id) < 0)
        return error_sys(err, errno, "create the socket for its input");
    return 0;
}

static int confine(struct shim *shim, struct error *err)
{
    if (run_file_record_cgroup(shim->run_fd, &shim->cgroup) < 0)
        return error_sys(err, errno, "record the start");
    if (cgroup_create(&shim->cgroup, err) < 0 ||
        cgroup_limits_set(&shim->cgroup, shim->start, true, err) < 0 ||
        fetcher_confine(&shim->fetcher_cgroup, shim->start, err) < 0)
        return -1;
    oom_watch_start(&shim->memory, &shim->cgroup);
    return 0;
}

static int spawn(struct shim *shim, struct error *err)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGIO);
    sigaddset(&wanted, SHIM_KILL_SIGNAL);
    shim->signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    int report[2];
    pid_t self = getpid();
    if (shim->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(report, O_CLOEXEC) < 0 ||
        capture_open(&shim->outputs[0], "stdout", shim->start) < 0 ||
        capture_open(&shim->outputs[1], "stderr", shim->start) < 0)
        return error_sys(err, errno, "create a process");
    shim->task = fork();
    if (shim->task < 0)
        return error_sys(err, errno, "create a process");
    if (shim->task == 0)
        child_become_task(shim->start,
                          &(struct child_setup){
                              .parent = self,
                              .run_fd = shim->run_fd,
                              .report_fd = report[1],
                              .cgroup = &shim->cgroup,
                              .fetcher_cgroup = &shim->fetcher_cgroup,
                              .outputs = { shim->outputs[0].pipe[1], shim->outputs[1].pipe[1] },
                              .input = shim->input.pipe[0] });
    close(report[1]);
    close(shim->outputs[0].pipe[1]);
    close(shim->outputs[1].pipe[1]);
    shim->startup.report = report[0];
    fcntl(report[0], F_SETFL, O_NONBLOCK);
    return 0;
}

/* Without a cgroup, the peak is that of the largest single process. */
static void measure(struct shim *shim)
{
    struct run_facts facts;
    if (shim->has_image)
        run_file_parse(shim->run_fd, &facts);
    else
        program_children_usage(&facts.end.peak_memory, &facts.end.cpu_ms);
    int64_t peak = cgroup_metric(&shim->cgroup, MEMORY_PEAK);
    int64_t cpu_ms = cgroup_metric(&shim->cgroup, CPU_MS);
    shim->end.peak_memory = peak >= 0 ? peak : facts.end.peak_memory;
    shim->end.cpu_ms = cpu_ms >= 0 ? cpu_ms : facts.end.cpu_ms;
    shim->end.throttled_ms = cgroup_metric(&shim->cgroup, THROTTLED_MS);
}

static void remark_on_loss(const struct capture *capture, struct buf *message)
{
    uint64_t lost = capture->is_spooled ? capture->unspooled : capture->unlogged;
    if (!lost)
        return;
    buf_separate(message, "; ");
    buf_printf(message, "%s of its %s could not be written: %s", format_size((int64_t)lost).text,
               capture->log.name,
               capture->problem == EEXIST ? "it replaced the file" : strerror(capture->problem));
}

static void add_remarks(const struct shim *shim, struct buf *message)
{
    sigset_t pending;
    if (shim->end.status && shim->process_limit && cgroup_metric(&shim->cgroup, REFUSED_FORKS) > 0)
        buf_printf(message,
                   "it reached its limit of %" PRId64 " processes and threads (the "
                   "agent's --max_task_processes)",
                   shim->process_limit);
    if (!shim->has_image && !shim->startup.has_failed)
        post_mortem_explain(shim->start, &shim->end, message);
    remark_on_loss(&shim->outputs[0], message);
    remark_on_loss(&shim->outputs[1], message);
    if (shim->killed_leftovers) {
        buf_separate(message, "; ");
        buf_printf(message, "processes that it left behind were killed after %s%s",
                   format_duration(DRAIN_MS).text,
                   shim->killed_filter ? ", among them a filter that had not finished, so output "
                                         "is missing; have the command wait for it"
                                       : "");
    }
    if (shim->end.status && sigpending(&pending) == 0 && sigismember(&pending, SIGTERM)) {
        buf_separate(message, "; ");
        buf_puts(message, "its shim got SIGTERM, as when the machine or mezzo-tasks.service stops");
    }
}

static void conclude(struct shim *shim, struct buf *message)
{
    struct run_end *end = &shim->end;
    assert(shim->task > 0);
    measure(shim);
    if (end->failure == RUN_FAILURE_TIME)
        buf_printf(message, "Killed because it ran for its max_completion_time of %s",
                   format_duration(packet_number(shim->start, KEY_TIME_LIMIT_MS)).text);
    else
        end->failure =
            oom_explain(&shim->memory, shim->start->run_id,
                        shim->was_killed_unasked && !shim->has_image ? shim->task : 0, message);
    if (end->failure) {
        capture_remark(&shim->outputs[1], message->data);
        store_last_output(shim);
    } else {
        add_remarks(shim, message);
    }
    bool lacks_output = shim->outputs[0].unspooled || shim->outputs[1].unspooled ||
                        (shim->killed_filter && shim->outputs[0].is_spooled);
    if (!end->failure && lacks_output)
        end->failure = RUN_FAILURE_OUTPUT;
    /* A kill that had begun stays the cause, though memory cut its grace period short. */
    if (end->killed)
        end->failure = RUN_FAILURE_NONE;
    end->message = message->data;
    end->output_bytes = shim->outputs[0].total + shim->outputs[1].total;
}

/* Sandbox GC goes by the time since a sandbox last changed, so that time starts now. */
static void leave_sandbox(const char *run_id)
{
    AUTO_FREE char *path = xasprintf("%s/%s", SANDBOXES_DIRECTORY, run_id);
    AUTO_FREE char *credential = xasprintf("%s/%s", CREDENTIALS_DIRECTORY, run_id);
    unlink(credential);
    work_dir_make_sandbox_private(AT_FDCWD, path);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

static void pause_after_sweep(struct stuck_watch *stuck, int *pause_ms)
{
    stuck_watch_step(stuck);
    poll(NULL, 0, *pause_ms);
    *pause_ms = MIN(2 * *pause_ms, MAX_SWEEP_MS);
}

static void kill_all_orphans(struct stuck_watch *stuck, pid_t session)
{
    stuck->next_look_ms = 0;
    for (int pause_ms = FIRST_SWEEP_MS; process_kill_orphans(stuck->run_id, session);)
        pause_after_sweep(stuck, &pause_ms);
}

/* What is left in the cgroup may be stuck too, such as a health check. */
static void remove_cgroup(struct stuck_watch *stuck)
{
    stuck->next_look_ms = 0;
    for (int pause_ms = 1; cgroup_has_processes(stuck->cgroup);) {
        cgroup_kill(stuck->cgroup);
        pause_after_sweep(stuck, &pause_ms);
    }
    cgroup_remove(stuck->cgroup);
}

/* Exits unless this process is now the run's only shim, and the run has not ended. */
static void claim(int run_fd, struct run_facts *facts)
{
    if (!run_file_lock(run_fd))
        _exit(EXIT_SUCCESS);
    run_file_parse(run_fd, facts);
    if (facts->ended)
        _exit(EXIT_SUCCESS);
}

static void describe_failed_start(struct shim *shim)
{
    struct startup *startup = &shim->startup;
    struct run_end *end = &shim->end;
    *end = (struct run_end){ .ending = RUN_NOT_STARTED,
                             .status = startup->exit_code,
                             .killed = end->killed,
                             .output_bytes = end->output_bytes,
                             .message = startup->failure.text };
    if (fetcher_ran_out_of_memory(&shim->fetcher_cgroup, shim->start, startup->note.message,
                                  &startup->failure))
        end->failure = RUN_FAILURE_MEMORY;
    else if (startup->is_task_fault)
        end->failure = RUN_FAILURE_INVALID;
}

void shim_run(const struct packet *start, int run_fd)
{
    struct run_facts facts;
    claim(run_fd, &facts);
    if (facts.task)
        shim_clean_up(start->run_id, run_fd, false);
    struct shim shim = { .start = start,
                         .run_fd = run_fd,
                         .cgroup = cgroup_from_packet(start),
                         .startup = { .run_id = start->run_id,
                                      .stall_timeout_ms =
                                          packet_number(start, KEY_STALL_TIMEOUT_MS) },
                         .stuck = { .run_id = start->run_id, .cgroup = &shim.cgroup },
                         .process_limit = packet_number(start, KEY_PROCESSES),
                         .has_image = packet_text_or_null(start, KEY_IMAGE) != NULL,
                         .time_is_up_ms = NEVER,
                         .kill_at_ms = NEVER,
                         .drain_ends_ms = NEVER,
                         .sandbox = -1,
                         .input = NO_INPUT };
    struct startup *startup = &shim.startup;
    struct buf message = { 0 };
    struct arena paths = { 0 };
    if (packet_text_or_null(start, KEY_FETCHER))
        shim.fetcher_cgroup = cgroup_of_fetcher(&shim.cgroup, &paths);
    startup->has_failed = open_channel(&shim, &startup->failure) < 0 ||
                          confine(&shim, &startup->failure) < 0 ||
                          spawn(&shim, &startup->failure) < 0;
    if (!startup->has_failed) {
        supervise(&shim);
        conclude(&shim, &message);
    }
    if (startup->has_failed)
        describe_failed_start(&shim);
    shim.end.had_input = packet_flag(start, KEY_HAS_INPUT);
    shim.end.input_bytes = shim.end.had_input ? input_consumed(&shim.input) : 0;
    if (shim.has_image) {
        kill_all_orphans(&shim.stuck, 0);
        container_clean_up(start->run_id);
    }
    cgroup_remove(&shim.fetcher_cgroup);
    remove_cgroup(&shim.stuck);
    leave_sandbox(start->run_id);
    utimensat(AT_FDCWD, packet_text(start, KEY_GROUP_SANDBOX), NULL, AT_SYMLINK_NOFOLLOW);
    run_file_record_ended(run_fd, &shim.end);
    _exit(EXIT_SUCCESS);
}

void shim_clean_up(const char *run_id, int run_fd, bool just_now)
{
    struct run_facts facts;
    claim(run_fd, &facts);
    struct stuck_watch stuck = { .run_id = run_id,
                                 .cgroup = &facts.cgroup,
                                 .orphan = just_now ? facts.task : 0 };
    if (facts.task)
        kill_all_orphans(&stuck, stuck.orphan);
    container_clean_up(run_id);
    struct cgroup fetcher_cgroup = cgroup_of_fetcher(&facts.cgroup, &(struct arena){ 0 });
    cgroup_remove(&fetcher_cgroup);
    remove_cgroup(&stuck);
    leave_sandbox(run_id);
    const char *message = facts.task
                              ? "something killed the mezzo-shim process that looked after it"
                              : "its start was interrupted";
    run_file_record_ended(run_fd, &(struct run_end){ .ending = RUN_LOST, .message = message });
    _exit(EXIT_SUCCESS);
}
