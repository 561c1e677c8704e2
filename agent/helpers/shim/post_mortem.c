#include "agent/helpers/shim/post_mortem.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/shim/child.h"
#include "agent/runtime/program.h"
#include "agent/runtime/work_dir_flaws.h"
#include "common/base/system.h"
#include "common/base/units.h"

/* The kernel enforces the limit by a coarser clock than the one that it reports. */
enum { CPU_SLACK_PERCENT = 80 };

/* A child does the looking, since it takes the user's rights, and since a file system may hang. */
static void look_as_user(const struct packet *start, bool exec_has_failed, struct buf *remarks)
{
    const struct cgroup none = { 0 };
    int ends[2];
    pid_t self = getpid();
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t child = fork();
    if (child == 0)
        child_explain_failure(start,
                              &(struct child_setup){ .parent = self,
                                                     .cgroup = &none,
                                                     .outputs = { ends[1], ends[1] },
                                                     .input = ends[0] },
                              exec_has_failed);
    close(ends[1]);
    char text[PIPE_BUF];
    bool has_answer = poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, SECOND_MS) > 0;
    ssize_t got = has_answer ? read(ends[0], text, sizeof(text)) : 0;
    close(ends[0]);
    if (child > 0)
        kill(child, SIGKILL);
    if (child > 0 && has_answer)
        waitpid(child, NULL, 0);
    if (got <= 0)
        return;
    buf_separate(remarks, "; ");
    buf_add(remarks, text, (size_t)got);
}

void post_mortem_explain(const struct packet *start, const struct run_end *end, struct buf *remarks)
{
    /* An interpreter exits with BAD_USAGE if the option on a #! line ends in a carriage return. */
    enum { BAD_USAGE = 2, SHELL_SIGNAL_BASE = 128 };
    if (!end->status || end->killed)
        return;
    int code = WIFEXITED(end->status) ? WEXITSTATUS(end->status)
                                      : SHELL_SIGNAL_BASE + WTERMSIG(end->status);
    bool exec_has_failed = code == CANNOT_EXECUTE || code == NOT_FOUND || code == BAD_USAGE;
    int64_t cpu_limit_ms = program_cpu_limit_ms(start);
    if ((code == SHELL_SIGNAL_BASE + SIGKILL || code == SHELL_SIGNAL_BASE + SIGXCPU) &&
        end->cpu_ms >= cpu_limit_ms / 100 * CPU_SLACK_PERCENT) {
        buf_separate(remarks, "; ");
        buf_printf(remarks, "it reached the %s of cpu time that its rlimit_info allows",
                   format_duration(cpu_limit_ms).text);
    }
    if (exec_has_failed || !work_dir_is_open_to_all(packet_text(start, KEY_WORK_DIR)))
        look_as_user(start, exec_has_failed, remarks);
}
