#include "tools/masterctl/run/stdin_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/model/mesos_rules.h"

enum { BACKGROUND_LOOK_MS = 200 };

/* The thread is never joined, since nothing can wake it from a read. So its state is static. */
static int copy[2];
static atomic_int problem;
static atomic_bool has_read;

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

bool stdin_reader_has_input(void)
{
    struct stat own;
    struct stat null;
    if (fstat(STDIN_FILENO, &own) < 0 || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY)
        return false;
    bool is_null =
        S_ISCHR(own.st_mode) && stat("/dev/null", &null) == 0 && own.st_rdev == null.st_rdev;
    return !is_null && !is_in_background();
}

bool stdin_reader_has_data(void)
{
    int waiting = 0;
    return (!isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting) ||
           has_read;
}

/* With SIGTTIN blocked, a process that is put in the background gets EIO rather than being
 * stopped. */
static ssize_t read_some(char *data, size_t size)
{
    for (bool is_terminal = isatty(STDIN_FILENO);;) {
        ssize_t got = read(STDIN_FILENO, data, size);
        if (got >= 0)
            return got;
        if (errno == EAGAIN || errno == EINTR)
            poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, -1);
        else if (errno != EIO || !is_terminal)
            return -1;
        else if (tcgetpgrp(STDIN_FILENO) > 0)
            poll(NULL, 0, BACKGROUND_LOOK_MS);
        else
            return 0; /* the terminal has hung up */
    }
}

static void *copy_input(void *argument UNUSED)
{
    static char data[MAX_INPUT_PIECE];
    ssize_t got;
    while ((got = read_some(data, sizeof(data))) > 0) {
        has_read = true;
        if (write_all(copy[1], data, (size_t)got) < 0)
            break;
    }
    problem = got ? errno : 0;
    close(copy[1]);
    return NULL;
}

int stdin_reader_open(void)
{
    if (pipe2(copy, O_CLOEXEC) < 0 || fcntl(copy[0], F_SETFL, O_NONBLOCK) < 0)
        return -1;
    fcntl(copy[0], F_SETPIPE_SZ, MAX_INPUT_PIECE);
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setsigmask_np(&attributes, &all);
    int failure = pthread_create(&thread, &attributes, copy_input, NULL);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return failure ? -1 : copy[0];
}

int stdin_reader_problem(void)
{
    return problem;
}
