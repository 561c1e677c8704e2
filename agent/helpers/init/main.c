/* mezzo-init: the first process of a container. It is static, and runs as the task's user.
 *
 * A first process is deaf to signals that it does not handle, and takes all others with it when it
 * ends; so the task is its child, and behaves as it would on the host. The command and the
 * environment come this way too, and so never pass through podman's arguments or its database. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/runtime/image_root.h"
#include "agent/runtime/init_protocol.h"
#include "agent/runtime/program.h"

struct descriptors {
    int items[INIT_MAX_DESCRIPTORS];
    size_t count;
};

static int receive_descriptors(int link, struct descriptors *descriptors)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(descriptors->items))];
    } control = { 0 };
    char byte;
    struct msghdr message = { .msg_iov = &(struct iovec){ .iov_base = &byte, .iov_len = 1 },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof(control) };
    if (recvmsg(link, &message, MSG_CMSG_CLOEXEC) != 1 ||
        control.header.cmsg_len < CMSG_LEN(2 * sizeof(int)))
        return -1;
    size_t size = MIN(control.header.cmsg_len - CMSG_LEN(0), sizeof(descriptors->items));
    memcpy(descriptors->items, CMSG_DATA(&control.header), size);
    descriptors->count = size / sizeof(int);
    return 0;
}

static int use_descriptors(const struct packet *start, const struct descriptors *descriptors,
                           struct error *err)
{
    static const int places[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };
    size_t streams = packet_flag(start, KEY_HAS_INPUT) ? 3 : 2;
    for (size_t i = 0; i < MIN(streams, descriptors->count); i++) {
        if (dup2(descriptors->items[i], places[i]) < 0)
            return error_sys(err, errno, "redirect its input and output");
    }
    if (descriptors->count <= streams)
        return 0;
    return image_root_enter(descriptors->items[streams], image_root_kept_capabilities(start), err);
}

static void send_event(int link, const struct init_event *event)
{
    send(link, event, sizeof(*event), MSG_NOSIGNAL);
}

static _Noreturn void become_task(const struct packet *start, int failures)
{
    struct init_event event = { .has_failed = true };
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    const char *user = packet_flag(start, KEY_IMAGE_ROOT) ? "root" : packet_text(start, KEY_USER);
    if (program_set_environment(start, user, "/", &event.failure) == 0)
        event.status = program_execute(start, -1, &event.failure);
    _exit(write(failures, &event, sizeof(event)) < 0 ? CANNOT_EXECUTE : EXIT_FAILURE);
}

/* Returns 0 if the task did not start. Probes take their directory from this process. */
static pid_t spawn(const struct packet *start, struct init_event *event)
{
    const char *directory = packet_text(start, KEY_DIRECTORY);
    int failures[2];
    if (chdir(directory) < 0) {
        error_sys(&event->failure, errno, "enter the image's working directory %s", directory);
        return 0;
    }
    pid_t task = pipe2(failures, O_CLOEXEC) < 0 ? -1 : fork();
    if (task < 0) {
        error_sys(&event->failure, errno, "create a process");
        return 0;
    }
    if (task == 0)
        become_task(start, failures[1]);
    close(failures[1]);
    event->has_failed = read(failures[0], event, sizeof(*event)) > 0;
    return event->has_failed ? 0 : task;
}

/* A shell says "not found" whatever has made its exec fail. */
static void explain_exit(const struct packet *start, int status)
{
    AUTO_BUF struct buf remark = { 0 };
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if ((code == CANNOT_EXECUTE || code == NOT_FOUND) && program_explain_exit(start, &remark))
        fprintf(stderr, "mezzo: %s\n", remark.data);
}

/* What the task leaves behind is for the shim to kill, once it has had its time. */
static void supervise(const struct packet *start, pid_t task, int link)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    struct init_event event = { 0 };
    for (pid_t pid; (pid = waitpid(-1, &event.status, WNOHANG | __WALL)) >= 0;) {
        /* SIGTERM comes from `podman stop`. */
        if (pid == 0 && sigwaitinfo(&wanted, NULL) == SIGTERM && task)
            kill(-task, SIGTERM);
        if (pid == 0 || pid != task)
            continue;
        task = 0;
        explain_exit(start, event.status);
        program_children_usage(&event.peak_memory, &event.cpu_ms);
        send_event(link, &event);
    }
}

int main(void)
{
    static struct buf packet;
    struct descriptors descriptors = { 0 };
    struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = INIT_SOCKET };
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(link, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        receive_descriptors(link, &descriptors) < 0 || !packet_read(link, &packet)) {
        fputs("mezzo-init is started by mezzo-agent, and is of no use by itself\n", stderr);
        return EXIT_FAILURE;
    }
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* This matters in a container that shares the host's pids, where this is not the first
     * process. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "mezzo-init");
    struct packet start = packet_open(packet.data);
    struct init_event event = { .has_failed = true };
    pid_t task =
        use_descriptors(&start, &descriptors, &event.failure) < 0 ? 0 : spawn(&start, &event);
    send_event(link, &event);
    supervise(&start, task, link);
    return EXIT_SUCCESS;
}
