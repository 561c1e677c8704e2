#include "agent/helpers/shim/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/shim/fetcher.h"
#include "agent/runtime/container_commands.h"
#include "agent/runtime/image_root.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/report.h"
#include "common/base/file.h"

int container_exec_helper(const struct packet *start, int report_fd, struct error *err)
{
    AUTO_FREE char *program = path_beside_program(CONTAINER_HELPER);
    struct report report = { .kind = REPORT_FETCHING };
    error_set(&report.message, "looking for the image %s", packet_text(start, KEY_IMAGE));
    write_all(report_fd, &report, sizeof(report));
    AUTO_CLOSE int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, CONTAINER_INPUT_FD + 1);
    if (chdir(packet_text(start, KEY_WORK_DIR)) == 0 && fetcher_pass_packet(start) >= 0 &&
        dup2(report_fd, REPORT_FD) >= 0 && fcntl(REPORT_FD, F_SETFD, 0) == 0 &&
        dup2(input, CONTAINER_INPUT_FD) >= 0)
        execl(program, CONTAINER_HELPER, CONTAINER_COMMAND_RUN, NULL);
    return error_sys(err, errno, "execute %s", program);
}

pid_t container_init_pid(int run_fd)
{
    struct run_facts facts;
    run_file_parse(run_fd, &facts);
    return process_descends_from(facts.init, getpid()) ? facts.init : 0;
}

void container_clean_up(const char *run_id)
{
    AUTO_FREE char *directory = xasprintf("%s/%s", CONTAINERS_DIRECTORY, run_id);
    AUTO_FREE char *program = path_beside_program(CONTAINER_HELPER);
    const char *arguments[] = { CONTAINER_HELPER, CONTAINER_COMMAND_REMOVE, ".", run_id, NULL };
    pid_t pid;
    if (access(directory, F_OK) == 0 &&
        posix_spawn(&pid, program, NULL, NULL, (char *const *)arguments, environ) == 0)
        waitpid(pid, NULL, 0);
}

/* ---- Probes */

/* Returns the user namespace of a process, or -1 if that is ours. */
static int open_other_user_namespace(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/user", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat its;
    struct stat ours;
    if (fstat(fd, &its) < 0 || stat("/proc/self/ns/user", &ours) < 0 || its.st_ino == ours.st_ino)
        close_if_open(&fd);
    return fd;
}

/* The first process is the user's, but it can neither make itself the host's root, nor be in a
 * namespace where the user gains anything by following it. */
static void find_root(struct container_entry *container, pid_t init)
{
    static const char BOUNDS[] = "\nCapBnd:";
    AUTO_BUF struct buf status = { 0 };
    process_read(&status, init, "status");
    const char *bounds = strstr(buf_text(&status), BOUNDS);
    container->is_host_root = strstr(buf_text(&status), "\nUid:\t0\t") != NULL;
    if (!container->is_host_root)
        container->user_namespace = open_other_user_namespace(init);
    if (bounds)
        container->capabilities =
            strtoull(bounds + strlen(BOUNDS), NULL, 16) & image_root_capabilities();
}

int container_entry_open(struct container_entry *container, const struct run_facts *facts,
                         bool is_command, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("/proc/%d/cwd", facts->init);
    *container = (struct container_entry){ .is_command = is_command, .user_namespace = -1 };
    container->init = (int)syscall(SYS_pidfd_open, facts->init, 0);
    container->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    process_read(&container->environment, facts->init, "environ");
    if (is_command)
        find_root(container, facts->init);
    /* This check comes last, to prove that the pid was not reused while the steps above ran. */
    if (container->init < 0 || !process_descends_from(facts->init, facts->shim))
        return error_set(err, "its container is gone");
    if (is_command && setns(container->init, CLONE_NEWPID) < 0)
        return error_sys(err, errno, "enter its container");
    return 0;
}

const struct user_account *container_probe_account(const struct container_entry *container,
                                                   const struct user_account *user)
{
    static struct user_account root;
    if (!container || !container->is_host_root)
        return user;
    root = *user;
    root.uid = 0;
    root.gid = 0;
    return &root;
}

int container_enter_namespaces(const struct container_entry *container, struct error *err)
{
    const struct buf *variables = &container->environment;
    int more = container->is_command ? CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC : 0;
    if (setns(container->init, CLONE_NEWNET | more) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_sys(err, errno, "enter its container");
    if (image_root_keep_capabilities(container->is_host_root ? container->capabilities : 0, err) <
        0)
        return -1;
    for (size_t at = 0; at < variables->length; at += strlen(variables->data + at) + 1)
        putenv(variables->data + at);
    return 0;
}

int container_enter_directory(const struct container_entry *container, struct error *err)
{
    if (container->user_namespace >= 0 &&
        image_root_enter(container->user_namespace, container->capabilities, err) < 0)
        return -1;
    if (container->is_command && fchdir(container->directory) < 0)
        return error_sys(err, errno, "enter its working directory");
    return 0;
}
