/* mezzo-shim WORK_DIR [CGROUP]: the agent's launcher, which forks one shim for each run.
 *
 * The agent starts it once, with a socket as standard input. It does the disk work and the forking
 * that would otherwise hold up the agent's loop, and is so small that each shim costs only a few
 * pages of its own. It keeps no state: everything is in the run files, which it watches. So it may
 * die at any time, and it exits when the agent does. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/helpers/shim/cgroup_devices.h"
#include "agent/helpers/shim/cgroup_limits.h"
#include "agent/helpers/shim/probe.h"
#include "agent/helpers/shim/run_mirror.h"
#include "agent/helpers/shim/shim.h"
#include "agent/helpers/shim/volumes.h"
#include "agent/runtime/kernel_file.h"
#include "agent/runtime/run_file.h"
#include "agent/runtime/work_dir.h"
#include "common/base/disk.h"
#include "common/base/file.h"

enum { AGENT_FD = STDIN_FILENO };

static int changes_fd = -1;
static bool watches_runs;
static int probe_results[2]; /* a pipe, so that only this process writes to the agent */

static void send_to_agent(const struct buf *packet)
{
    if (write_all(AGENT_FD, packet->data, packet->length) < 0)
        _exit(EXIT_SUCCESS);
}

static void add_start(struct buf *packet, const struct run_facts *facts)
{
    packet_add_number(packet, KEY_PID, facts->init ? facts->init : facts->task);
    if (!facts->init)
        return;
    packet_add_text(packet, KEY_CONTAINER, "%s", facts->container_id);
    packet_add_text(packet, KEY_ADDRESS, "%s", facts->address);
}

static void send_ended(const char *run_id, const struct run_facts *facts)
{
    const struct run_end *end = &facts->end;
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, VERB_ENDED, run_id);
    if (facts->started)
        add_start(&packet, facts);
    packet_add_number(&packet, KEY_ENDING, end->ending);
    packet_add_number(&packet, KEY_STATUS, end->status);
    packet_add_flag(&packet, KEY_KILLED, end->killed);
    packet_add_number(&packet, KEY_OUTPUT_BYTES, (int64_t)end->output_bytes);
    packet_add_text(&packet, KEY_MESSAGE, "%s", end->message);
    packet_add_number(&packet, KEY_FAILURE, end->failure);
    packet_add_number(&packet, KEY_PEAK_MEMORY, end->peak_memory);
    packet_add_number(&packet, KEY_CPU_MS, end->cpu_ms);
    packet_add_number(&packet, KEY_THROTTLED_MS, end->throttled_ms);
    packet_add_flag(&packet, KEY_HAD_INPUT, end->had_input);
    packet_add_number(&packet, KEY_INPUT_BYTES, (int64_t)end->input_bytes);
    send_to_agent(&packet);
}

/* The last note of a fetch is still there when the run has started. */
static void send_note(const char *run_id, bool has_started)
{
    struct run_note note;
    if (!run_file_read_note(run_id, &note) || (has_started && !note.cannot_die))
        return;
    AUTO_BUF struct buf packet = { 0 };
    packet_begin(&packet, VERB_BUSY, run_id);
    packet_add_text(&packet, KEY_MESSAGE, "%s", note.message);
    packet_add_flag(&packet, KEY_STALLED, note.stalled);
    packet_add_flag(&packet, KEY_CANNOT_DIE, note.cannot_die);
    send_to_agent(&packet);
}

/* Returns true if the run needs no new shim: it has ended, or a shim has it. */
static bool send_facts(const char *run_id, const struct run_facts *facts, bool may_have_note)
{
    if (facts->ended) {
        send_ended(run_id, facts);
    } else if (facts->shim && facts->started) {
        AUTO_BUF struct buf packet = { 0 };
        packet_begin(&packet, VERB_STARTED, run_id);
        add_start(&packet, facts);
        send_to_agent(&packet);
    }
    if (!facts->ended && facts->shim && may_have_note)
        send_note(run_id, facts->started);
    return facts->ended || facts->shim;
}

/* The shim must hold nothing of the agent's open, or whoever reads its log would never see the end.
 */
static void become_shim(void)
{
    close(changes_fd);
    close(probe_results[0]);
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, SHIM_PROCESS_NAME);
}

/* The file is first renamed to the note's name. So read_changes knows that a run file that is
 * deleted under its own name is someone else's doing. */
static void remove_run_file(const char *run_id)
{
    AUTO_FREE char *path = xasprintf("%s/%s", RUNS_DIRECTORY, run_id);
    AUTO_FREE char *note = xasprintf("%s/%c%s", RUNS_DIRECTORY, NOTE_PREFIX, run_id);
    rename(path, note);
    run_file_remove(run_id);
}

/* `start` is NULL if the shim is only to clean up. */
static void fork_shim(const char *run_id, const struct packet *start, bool just_died)
{
    struct error err;
    AUTO_CLOSE int run_fd = run_file_open(run_id);
    pid_t pid = run_fd < 0 ? -1 : fork();
    if (pid < 0) {
        error_sys(&err, errno,
                  run_fd < 0 ? "write to the agent's work directory" : "create a process");
        remove_run_file(run_id);
        struct run_end end = { .ending = start ? RUN_NOT_STARTED : RUN_LOST, .message = err.text };
        send_ended(run_id, &(struct run_facts){ .end = end });
    }
    if (pid != 0)
        return;
    become_shim();
    close(probe_results[1]);
    if (start)
        shim_run(start, run_fd);
    shim_clean_up(run_id, run_fd, just_died);
}

/* Returns whether the work directory is usable and has room. If not, the agent's own checks tell
 * the master why. */
static bool can_start(void)
{
    struct error err;
    if (work_dir_repair(".", &err) < 0 || disk_is_full(disk_space_of("."), 0))
        return false;
    /* The next launcher will find the directory that this one could not. */
    if (!watches_runs)
        _exit(EXIT_FAILURE);
    return true;
}

static void read_changes(void);

static void on_start_or_watch(const struct packet *packet)
{
    struct run_facts facts = { 0 };
    run_file_read(packet->run_id, &facts);
    if (send_facts(packet->run_id, &facts, true))
        return;
    if (packet->verb == VERB_WATCH) {
        /* A run file that has only just been deleted is no sign of a lost run. */
        while (poll(&(struct pollfd){ .fd = changes_fd, .events = POLLIN }, 1, 0) > 0)
            read_changes();
        fork_shim(packet->run_id, NULL, false);
    } else if (can_start()) {
        fork_shim(packet->run_id, packet, false);
    } else {
        AUTO_BUF struct buf answer = { 0 };
        packet_begin(&answer, VERB_POSTPONED, packet->run_id);
        send_to_agent(&answer);
    }
}

static void on_kill(const struct packet *packet)
{
    struct run_facts facts;
    int grace_ms = (int)MIN(packet_number(packet, KEY_GRACE_MS), INT32_MAX);
    if (run_file_read(packet->run_id, &facts) == 0 && facts.shim > 0)
        sigqueue(facts.shim, SHIM_KILL_SIGNAL, (union sigval){ .sival_int = grace_ms });
}

static enum resize_result resize(const struct packet *packet, struct error *err)
{
    struct run_facts facts;
    if (run_file_read(packet->run_id, &facts) < 0 || facts.ended)
        return RESIZED;
    AUTO_FREE char *sandbox = xasprintf("%s/%s", SANDBOXES_DIRECTORY, packet->run_id);
    if (volumes_attach(packet, KEY_VOLUMES, sandbox, err) < 0)
        return RESIZE_FAILED;
    if (!cgroup_exists(&facts.cgroup))
        return facts.task ? RESIZE_NEEDLESS : RESIZED;
    if (cgroup_devices_check_closed(&facts.cgroup, packet, err) < 0)
        return RESIZE_REFUSED;
    if (cgroup_limits_set(&facts.cgroup, packet, false, err) < 0)
        return err->sys == ENOENT ? RESIZED : RESIZE_FAILED;
    if (cgroup_metric(&facts.cgroup, MEMORY_LIMIT) > packet_number(packet, KEY_MEM_CAP))
        return RESIZED_PARTLY;
    return RESIZED;
}

static void on_resize(const struct packet *packet)
{
    struct error err = { 0 };
    enum resize_result result = resize(packet, &err);
    AUTO_BUF struct buf answer = { 0 };
    packet_begin(&answer, VERB_RESIZED, packet->run_id);
    packet_add_number(&answer, KEY_RESULT, result);
    packet_add_text(&answer, KEY_MESSAGE, "%s", err.text);
    send_to_agent(&answer);
}

static void on_probe(const struct packet *packet)
{
    pid_t pid = fork();
    if (pid == 0) {
        become_shim();
        probe_run(packet, probe_results[1]);
    }
    if (pid > 0)
        return;
    AUTO_BUF struct buf result = { 0 };
    probe_describe_timeout(&result, packet, "the agent cannot create a process");
    send_to_agent(&result);
}

static void dispatch_command(const struct packet *packet)
{
    switch (packet->verb) {
    case VERB_START:
    case VERB_WATCH:
        on_start_or_watch(packet);
        break;
    case VERB_KILL:
        on_kill(packet);
        break;
    case VERB_RELEASE:
        remove_run_file(packet->run_id);
        break;
    case VERB_RESIZE:
        on_resize(packet);
        break;
    case VERB_PROBE:
        on_probe(packet);
        break;
    default:
        break;
    }
}

static void read_packet(int fd, struct buf *data)
{
    if (!packet_read(fd, data))
        _exit(EXIT_SUCCESS);
}

static void pass_on_result(void)
{
    AUTO_BUF struct buf data = { 0 };
    read_packet(probe_results[0], &data);
    send_to_agent(&data);
}

/* Commands are read one at a time, so that no shim inherits another task's environment. */
static void read_command(void)
{
    AUTO_BUF struct buf data = { 0 };
    read_packet(AGENT_FD, &data);
    struct packet packet = packet_open(data.data);
    dispatch_command(&packet);
    explicit_bzero(data.data, data.length);
}

enum change { WRITTEN, CLOSED, NOTED };

static void inspect(const char *run_id, enum change change)
{
    struct run_facts facts;
    if (run_file_read(run_id, &facts) < 0)
        return;
    bool has_shim_or_end = send_facts(run_id, &facts, change == NOTED);
    if (!has_shim_or_end && change == CLOSED)
        fork_shim(run_id, NULL, true);
}

static void read_changes(void)
{
    alignas(struct inotify_event) char events[2048];
    ssize_t length = read(changes_fd, events, sizeof(events));
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);
        /* Changes were missed, or a run file was deleted. The agent will start a new launcher, and
         * ask it about every run. */
        if (event->mask & (IN_Q_OVERFLOW | IN_IGNORED | IN_MOVE_SELF) ||
            (event->mask & IN_DELETE && event->name[0] != NOTE_PREFIX))
            _exit(EXIT_FAILURE);
        bool was_closed = event->mask & IN_CLOSE_WRITE;
        if (event->name[0] != NOTE_PREFIX)
            inspect(event->name, was_closed ? CLOSED : WRITTEN);
        else if (was_closed)
            inspect(event->name + 1, NOTED);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
}

/* Shows the agent the runs that it may have lost its own record of. */
static void inspect_all(void)
{
    DIR *runs = opendir(RUNS_DIRECTORY);
    if (!runs)
        return;
    for (const struct dirent *entry; (entry = readdir(runs)) != NULL;) {
        if (entry->d_name[0] != NOTE_PREFIX)
            inspect(entry->d_name, NOTED);
    }
    closedir(runs);
}

/* In `cgroup`, which may be NULL, the shims are safe from whatever stops the agent's service. */
static int set_up(const char *work_dir, const char *cgroup, struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGCHLD ? SIG_IGN : SIG_DFL);
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_NAME, "mezzo-launcher");
    if (cgroup && kernel_file_write(cgroup, "cgroup.procs", "0") < 0)
        return error_sys(err, errno, "enter the cgroup %s", cgroup);
    if (pipe2(probe_results, O_CLOEXEC) < 0)
        return error_sys(err, errno, "create a pipe");
    if (chdir(work_dir) < 0)
        return error_sys(err, errno, "enter %s", work_dir);
    work_dir_repair(".", err);
    changes_fd = inotify_init1(IN_CLOEXEC);
    watches_runs = changes_fd >= 0 && inotify_add_watch(changes_fd, RUNS_DIRECTORY,
                                                        IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE |
                                                            IN_MOVE_SELF | IN_ONLYDIR) >= 0;
    if (!watches_runs && errno != ENOENT && errno != ENOTDIR)
        return error_sys(err, errno, "watch %s/%s (see the sysctls under fs.inotify)", work_dir,
                         RUNS_DIRECTORY);
    return 0;
}

int main(int argc, char **argv)
{
    struct error err;
    if (argc < 2 || argc > 3) {
        fputs("mezzo-shim is started by mezzo-agent, and is of no use by itself\n", stderr);
        return EXIT_FAILURE;
    }
    if (set_up(argv[1], argv[2], &err) < 0) {
        AUTO_BUF struct buf packet = { 0 };
        packet_begin(&packet, VERB_FATAL, "");
        packet_add_text(&packet, KEY_MESSAGE, "%s", err.text);
        send_to_agent(&packet);
        return EXIT_FAILURE;
    }
    run_mirror_start_all(become_shim);
    inspect_all();
    for (;;) {
        struct pollfd sources[] = { { AGENT_FD, POLLIN, 0 },
                                    { changes_fd, POLLIN, 0 },
                                    { probe_results[0], POLLIN, 0 } };
        poll(sources, COUNT_OF(sources), -1);
        if (sources[1].revents)
            read_changes();
        if (sources[2].revents)
            pass_on_result();
        if (sources[0].revents)
            read_command();
    }
}
