#include "agent/helpers/container/podman.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/runtime/kernel_file.h"
#include "common/base/text.h"

/* An idle Go program still reads a few bytes, to wake itself. */
enum { PROGRESS_INTERVAL_MS = 250, LEAST_PROGRESS = 1024, TIME_TO_FINISH_S = 300 };

void podman_add(struct podman_call *call, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *word = xvasprintf(format, args);
    va_end(args);
    if (!call->count)
        ARENA_APPEND(&call->arena, call->words, call->count, call->program);
    ARENA_APPEND(&call->arena, call->words, call->count, arena_strdup(&call->arena, word));
}

void podman_add_words(struct podman_call *call, const char *words)
{
    for (char *rest = arena_strdup(&call->arena, words); rest;)
        podman_add(call, "%s", strsep(&rest, " "));
}

void podman_call_free(struct podman_call *call)
{
    arena_free(&call->arena);
    buf_free(&call->output);
}

/* An image can ask podman for any of its variables by name, so only a pull gets the proxies. */
static bool is_for_podman(const struct podman_call *call, const char *variable)
{
    AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));
    return text_lists("CONTAINERS_CONF CONTAINERS_STORAGE_CONF CONTAINERS_REGISTRIES_CONF", name) ||
           (call->is_pull && text_lists("http_proxy HTTP_PROXY https_proxy HTTPS_PROXY no_proxy "
                                        "NO_PROXY SSL_CERT_FILE SSL_CERT_DIR",
                                        name));
}

static char **make_environment(struct podman_call *call)
{
    struct arena *arena = &call->arena;
    const char **variables = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++) {
        if (is_for_podman(call, *variable))
            ARENA_APPEND(arena, variables, count, *variable);
    }
    ARENA_APPEND(arena, variables, count,
                 "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    if (call->scratch) {
        ARENA_APPEND(arena, variables, count, arena_printf(arena, "HOME=%s", call->scratch));
        ARENA_APPEND(arena, variables, count, arena_printf(arena, "TMPDIR=%s", call->scratch));
    }
    ARENA_APPEND(arena, variables, count, NULL);
    return (char **)variables;
}

/* Returns in a new child. This process leaves the process group that the shim signals, and stays to
 * hold the locks. */
static void fork_and_wait(void)
{
    int status = 0;
    setsid();
    pid_t pid = fork();
    if (pid == 0)
        return;
    alarm(TIME_TO_FINISH_S);
    bool succeeded = pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
    _exit(succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
}

static _Noreturn void become_podman(struct podman_call *call, int output, int errors)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    bool is_ready = dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
                    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0;
    if (call->must_finish)
        fork_and_wait();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (call->hides_mounts)
        is_ready = is_ready && unshare(CLONE_NEWNS) == 0 &&
                   mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
    ARENA_APPEND(&call->arena, call->words, call->count, NULL);
    if (is_ready && chdir("/") == 0)
        execvpe(call->program, (char *const *)call->words, make_environment(call));
    dprintf(STDERR_FILENO, "execute %s: %s\n", call->program, strerror(errno));
    _exit(EXIT_FAILURE);
}

static void watch_progress(const struct podman_call *call, pid_t pid)
{
    AUTO_CLOSE int ended = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_FREE char *process = xasprintf("/proc/%d", pid);
    int64_t reported = 0;
    while (ended >= 0 &&
           poll(&(struct pollfd){ .fd = ended, .events = POLLIN }, 1, PROGRESS_INTERVAL_MS) == 0) {
        int64_t bytes = kernel_file_number(process, "io", "rchar:");
        if (bytes - reported < LEAST_PROGRESS)
            continue;
        reported = bytes;
        call->on_progress(call->context, bytes);
    }
}

static void read_whole(int fd, struct buf *into)
{
    char chunk[4096];
    for (ssize_t got; (got = pread(fd, chunk, sizeof(chunk), (off_t)into->length)) > 0;)
        buf_add(into, chunk, (size_t)got);
}

/* Warnings come first, and the cause on a line that begins "Error: ". */
static int explain(int errors, int status, struct error *err)
{
    static const char MARK[] = "\nError: ";
    AUTO_BUF struct buf printed = { 0 };
    read_whole(errors, &printed);
    AUTO_FREE char *lines = xasprintf("\n%s", buf_text(&printed));
    char *marked = strstr(lines, MARK);
    char *cause = text_trim(marked ? marked + strlen(MARK) : lines);
    for (char *c = strchr(cause, '\n'); c; c = strchr(c, '\n'))
        *c = ' ';
    return *cause ? error_set(err, "podman says: %.700s", cause)
                  : error_set(err, "podman ended with the wait status %d, and no message", status);
}

int podman_run(struct podman_call *call, struct error *err)
{
    /* These are files rather than pipes, which the daemons that podman leaves would hold open. */
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid = output < 0 || errors < 0 ? -1 : fork();
    int status = 0;
    if (pid == 0)
        become_podman(call, output, errors);
    if (pid > 0 && call->on_progress)
        watch_progress(call, pid);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_sys(err, errno, "create a process for podman");
    read_whole(output, &call->output);
    return status == 0 ? 0 : explain(errors, status, err);
}

json_t *podman_inspect(struct podman_call *call, struct error *err)
{
    if (podman_run(call, err) < 0)
        return NULL;
    json_t *list = json_loads(buf_text(&call->output), JSON_ALLOW_NUL, NULL);
    json_t *object = json_incref(json_array_get(list, 0));
    json_decref(list);
    if (!object)
        error_set(err, "podman's answer to `inspect` is not a JSON array");
    return object;
}

const char *podman_field(const json_t *object, const char *outer, const char *inner)
{
    const json_t *value = json_object_get(object, outer);
    return text_or(json_string_value(inner ? json_object_get(value, inner) : value), "");
}
