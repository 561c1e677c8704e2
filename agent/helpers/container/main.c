/* mezzo-container: does all of the agent's work with podman. It runs as root. Its commands are in
 * agent/runtime/container_commands.h. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/container/command.h"
#include "agent/helpers/container/init_link.h"
#include "agent/helpers/container/mounts.h"
#include "agent/helpers/container/privileges.h"
#include "agent/runtime/container_commands.h"
#include "agent/runtime/kernel_file.h"
#include "agent/runtime/run_file.h"
#include "common/base/file.h"
#include "common/base/text.h"

/* This must happen before anything of the image's can run, and so fork its way out of the
 * cgroup. */
static int confine(struct container_context *context, const struct container *container, int run_fd,
                   struct error *err)
{
    struct cgroup cgroup = cgroup_from_packet(&context->start);
    AUTO_FREE char *process = xasprintf("/proc/%d", container->init);
    if (run_file_record_container(run_fd, container->init,
                                  podman_field(container->facts, "Id", NULL),
                                  container_address(container)) < 0)
        return error_sys(err, errno, "record its container");
    kernel_file_write(process, "oom_score_adj", "%" PRId64,
                      packet_number(&context->start, KEY_OOM_SCORE));
    if (cgroup_add_process(&cgroup, container->init, err) < 0)
        return -1;
    return mounts_attach(context, container->init_fd,
                         podman_field(container->facts, "Config", "WorkingDir"), err);
}

/* Returns the connection to mezzo-init, once the task is running. */
static int start(struct container_context *context, struct image *image, int run_fd,
                 struct report *failure)
{
    static struct container container;
    struct error *err = &failure->message;
    AUTO_BUF struct buf packet = { 0 };
    if (account_find(&context->start, &context->user, err) < 0 ||
        privileges_choose(context, err) < 0 || container_begin(context, err) < 0 ||
        image_obtain(context, image, err) < 0 || privileges_check_image(image, err) < 0)
        return -1;
    AUTO_CLOSE int listener = init_link_listen(context, err);
    if (listener < 0 || container_make(context, image, &container, err) < 0 ||
        privileges_verify(context, container.init, err) < 0 ||
        command_describe(&packet, &context->start, image, &container, err) < 0 ||
        confine(context, &container, run_fd, err) < 0 || container_start(context, image, err) < 0)
        return -1;
    struct init_event event;
    int link = init_link_open(context, listener, container.init_fd, &packet, err);
    if (link < 0)
        return -1;
    if (!init_link_receive(link, &event))
        return error_set(err, "its container's first process ended at once");
    if (!event.has_failed)
        return link;
    failure->exit_code = event.status;
    error_set(err, "%s", event.failure.text);
    return report_task_fault(err);
}

/* Ends as the task did, so that the shim learns of it as it would for any task. A core dump goes
 * unmentioned. */
static _Noreturn void exit_with_status(int status)
{
    sigset_t none;
    sigemptyset(&none);
    if (!WIFSIGNALED(status))
        _exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    kill(getpid(), WTERMSIG(status));
    _exit(EXIT_FAILURE);
}

static _Noreturn void run(const struct buf *packet)
{
    static struct container_context context;
    static struct image image;
    struct report report = { .kind = REPORT_FAILED };
    context.start = packet_open(packet->data);
    signal(SIGPIPE, SIG_IGN);
    fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC);
    fcntl(CONTAINER_INPUT_FD, F_SETFD, FD_CLOEXEC);
    int run_fd = run_file_open(context.start.run_id);
    int link = run_fd < 0 ? error_sys(&report.message, errno, "open its run file")
                          : start(&context, &image, run_fd, &report);
    report.kind = link < 0 ? REPORT_FAILED : REPORT_FETCHED;
    write_all(REPORT_FD, &report, sizeof(report));
    if (link < 0)
        _exit(EXIT_FAILURE);
    close(REPORT_FD);
    /* SIGTERM comes when the machine stops. The task gets its own, and the shim still wants to know
     * how it ends. */
    signal(SIGTERM, SIG_IGN);
    struct init_event end;
    bool is_known = init_link_receive(link, &end);
    if (is_known)
        run_file_record_usage(run_fd, MAX(end.peak_memory, 0), MAX(end.cpu_ms, 0));
    futimens(image.use, NULL);
    exit_with_status(is_known ? end.status : SIGKILL);
}

static int run_removal_command(int argc, char **argv, struct error *err)
{
    bool removes_container = argc == 4 && text_equal(argv[1], CONTAINER_COMMAND_REMOVE);
    bool removes_image = argc == 6 && text_equal(argv[1], CONTAINER_COMMAND_FORGET);
    if (!removes_container && !removes_image)
        return error_set(err,
                         "mezzo-container is started by mezzo-agent, and is of no use by itself");
    if (chdir(argv[2]) < 0)
        return error_sys(err, errno, "enter %s", argv[2]);
    if (removes_container)
        return container_remove(argv[3], err);
    return image_forget(argv[3], argv[4], argv[5], err);
}

int main(int argc, char **argv)
{
    static struct buf packet;
    struct error err;
    if (argc == 2 && text_equal(argv[1], CONTAINER_COMMAND_RUN) &&
        packet_read(STDIN_FILENO, &packet))
        run(&packet);
    if (run_removal_command(argc, argv, &err) == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", err.text);
    return EXIT_FAILURE;
}
