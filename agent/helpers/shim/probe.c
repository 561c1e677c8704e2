#include "agent/helpers/shim/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/shim/child.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/run_file.h"
#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { KEPT_OUTPUT = 200, TASK_CHECK_INTERVAL_MS = SECOND_MS, SWEEP_MS = 5 };

struct attempt {
    const struct packet *probe;
    bool has_image;
    struct container_entry container;
    pid_t child;
    int signals;
    int output;
    struct buf printed;
    int status;
};

static void begin_result(struct buf *result, const struct packet *probe)
{
    packet_begin(result, VERB_PROBED, probe->run_id);
    packet_add_number(result, KEY_KIND, packet_number(probe, KEY_KIND));
}

void probe_describe_timeout(struct buf *result, const struct packet *probe, const char *why)
{
    begin_result(result, probe);
    packet_add_flag(result, KEY_TIMED_OUT, true);
    packet_add_text(result, KEY_MESSAGE, "%s", why);
}

static void read_output(struct attempt *attempt)
{
    char chunk[1024];
    ssize_t got = read(attempt->output, chunk, sizeof(chunk));
    if (got == 0)
        close_if_open(&attempt->output);
    if (got > 0 && attempt->printed.length < KEPT_OUTPUT)
        buf_add(&attempt->printed, chunk, (size_t)got);
}

static bool task_is_alive(const char *run_id)
{
    struct run_facts facts;
    return run_file_read(run_id, &facts) == 0 && facts.shim && !facts.ended &&
           (kill(facts.task, 0) == 0 || errno != ESRCH);
}

/* Returns whether the child ended in time. */
static bool await(struct attempt *attempt)
{
    int64_t timeout_ms = packet_number(attempt->probe, KEY_TIMEOUT_MS);
    int64_t deadline_ms = timeout_ms ? clock_monotonic_ms() + timeout_ms : NEVER;
    int64_t next_check_ms = clock_monotonic_ms() + TASK_CHECK_INTERVAL_MS;
    while (waitpid(attempt->child, &attempt->status, WNOHANG) == 0) {
        int64_t now_ms = clock_monotonic_ms();
        if (now_ms >= deadline_ms ||
            (now_ms >= next_check_ms && !task_is_alive(attempt->probe->run_id)))
            return false;
        if (now_ms >= next_check_ms)
            next_check_ms += TASK_CHECK_INTERVAL_MS;
        struct pollfd sources[] = { { attempt->signals, POLLIN }, { attempt->output, POLLIN } };
        struct signalfd_siginfo ignored;
        poll(sources, COUNT_OF(sources), (int)MAX(MIN(deadline_ms, next_check_ms) - now_ms, 0));
        if (sources[0].revents && read(attempt->signals, &ignored, sizeof(ignored)) < 0)
            return false;
        if (sources[1].revents)
            read_output(attempt);
    }
    read_output(attempt);
    return true;
}

static void kill_leftovers(void)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (pid == 0 &&
            (!process_signal_descendants(getpid(), SIGKILL, 0) || poll(NULL, 0, SWEEP_MS) < 0))
            return;
    }
}

static int start(struct attempt *attempt, struct error *err)
{
    bool is_helper = packet_flag(attempt->probe, KEY_IS_HELPER);
    struct run_facts facts = { 0 };
    run_file_read(attempt->probe->run_id, &facts);
    if (attempt->has_image &&
        container_entry_open(&attempt->container, &facts, !is_helper, err) < 0)
        return -1;
    /* Mezzo's own helper, for HTTP and TCP, is not charged to the task. */
    if (is_helper)
        facts.cgroup = (struct cgroup){ 0 };
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    attempt->signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    int output[2];
    pid_t self = getpid();
    if (attempt->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        pipe2(output, O_CLOEXEC) < 0)
        return error_sys(err, errno, "create a process");
    attempt->child = fork();
    if (attempt->child < 0)
        return error_sys(err, errno, "create a process");
    if (attempt->child == 0)
        child_become_probe(
            attempt->probe,
            &(struct child_setup){ .parent = self,
                                   .cgroup = &facts.cgroup,
                                   .outputs = { output[1], output[1] },
                                   .container = attempt->has_image ? &attempt->container : NULL });
    close(output[1]);
    attempt->output = output[0];
    fcntl(attempt->output, F_SETFL, O_NONBLOCK);
    return 0;
}

/* The helper prints its answer, or fails and prints why there is none. */
static void describe(struct buf *result, struct attempt *attempt)
{
    bool is_helper = packet_flag(attempt->probe, KEY_IS_HELPER);
    const char *printed = attempt->printed.length ? text_trim(attempt->printed.data) : "";
    begin_result(result, attempt->probe);
    packet_add_text(result, KEY_MESSAGE, "%.*s",
                    (int)MIN(strcspn(printed, "\n"), (size_t)KEPT_OUTPUT), printed);
    if (!is_helper || attempt->status == 0)
        packet_add_number(result, KEY_CODE,
                          is_helper ? strtol(printed, NULL, 10) : attempt->status);
}

void probe_run(const struct packet *probe, int results)
{
    struct attempt attempt = { .probe = probe,
                               .has_image = packet_text_or_null(probe, KEY_IMAGE_ENV) != NULL };
    struct buf result = { 0 };
    struct error err;
    prctl(PR_SET_NAME, "mezzo-probe");
    if (start(&attempt, &err) < 0) {
        probe_describe_timeout(&result, probe, err.text);
    } else if (await(&attempt)) {
        describe(&result, &attempt);
    } else {
        error_set(&err, "timed out after %s",
                  format_duration(packet_number(probe, KEY_TIMEOUT_MS)).text);
        probe_describe_timeout(&result, probe, err.text);
    }
    /* In a container, orphans go to its first process instead. */
    if (attempt.has_image && attempt.child > 0)
        kill(-attempt.child, SIGKILL);
    kill_leftovers();
    /* A try that the task's end cut short says nothing of its health. The result is small enough to
     * be written whole, among those of other probes. */
    if (task_is_alive(probe->run_id))
        write_all(results, result.data, result.length);
    _exit(EXIT_SUCCESS);
}
