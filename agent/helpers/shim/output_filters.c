#include "agent/helpers/shim/output_filters.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/process_tree.h"

/* The process chooses what its input is, so nothing is opened for reading but a pipe. */
static int open_input_pipe(pid_t pid, ino_t ignored)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/0", pid);
    AUTO_CLOSE int input = open(link, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fstat(input, &status) < 0 || !S_ISFIFO(status.st_mode) || status.st_ino == ignored)
        return -1;
    AUTO_FREE char *own_link = xasprintf("/proc/self/fd/%d", input);
    return open(own_link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool filter_is_unfinished(int own_input, bool has_just_written)
{
    struct stat own = { 0 };
    fstat(own_input, &own);
    AUTO(process_list_free) struct process_list processes = process_list_of(getpid());
    for (size_t i = 0; i < processes.count; i++) {
        AUTO_CLOSE int input = open_input_pipe(processes.items[i].pid, own.st_ino);
        struct pollfd state = { input, POLLIN };
        if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP &&
            (state.revents & POLLIN || has_just_written))
            return true;
    }
    return false;
}
