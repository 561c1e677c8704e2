#include "agent/helpers/container/context.h"

#include <errno.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"

void context_report_progress(bool is_task_fault, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    struct report report = { .kind = REPORT_FETCHING };
    error_set(&report.message, "%s", text);
    report.message.sys = is_task_fault ? REPORT_TASK_FAULT : 0;
    write_all(REPORT_FD, &report, sizeof(report));
}

int context_run_in_child(struct container_context *context,
                         int (*work)(struct container_context *context, void *argument,
                                     struct error *err),
                         void *argument, struct error *err)
{
    struct error *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_sys(err, errno, "map memory");
    error_set(shared, "a process of mezzo-container was killed");
    int status = -1;
    pid_t pid = fork();
    if (pid == 0)
        _exit(work(context, argument, shared) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        error_sys(shared, errno, "create a process");
    *err = *shared;
    munmap(shared, sizeof(*shared));
    return status == 0 ? 0 : -1;
}

/* To go on with the wrong rights would be worse than to fail without a word. */
void context_act_as_user(const struct container_context *context)
{
    context_act_as_root();
    if (setgroups(context->user.group_count, context->user.groups) < 0 ||
        setegid(context->user.gid) < 0 || seteuid(context->user.uid) < 0)
        _exit(EXIT_FAILURE);
}

void context_act_as_root(void)
{
    if (seteuid(0) < 0 || setegid(0) < 0)
        _exit(EXIT_FAILURE);
}
