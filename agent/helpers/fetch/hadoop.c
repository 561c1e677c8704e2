/* Fetches a URI of any scheme that libcurl is not used for, through `hadoop fs -copyToLocal`. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/helpers/fetch/files.h"
#include "agent/helpers/fetch/progress.h"
#include "agent/helpers/fetch/sources.h"
#include "common/base/buf.h"
#include "common/base/text.h"

enum { POLL_INTERVAL_MS = 100, KEPT_OUTPUT = 500, OPEN_DIRECTORIES = 16 };

static int64_t measured; /* nftw passes its callback no argument */

static int add_size(const char *path UNUSED, const struct stat *status, int type,
                    struct FTW *place UNUSED)
{
    measured += type == FTW_F ? status->st_size : 0;
    return 0;
}

/* The client writes under a name of its own until it is done, and may bring a whole tree. */
static int64_t size_of_files(const char *path)
{
    measured = 0;
    nftw(path, add_size, OPEN_DIRECTORIES, FTW_PHYS);
    return measured;
}

static int spawn(const char *const *arguments, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int problem =
        posix_spawnp(pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* Returns the client's wait status, and keeps the end of what it printed. */
static int follow(pid_t pid, int output, const char *directory, struct buf *last_output)
{
    for (bool open = true; open;) {
        char chunk[KEPT_OUTPUT];
        if (poll(&(struct pollfd){ .fd = output, .events = POLLIN }, 1, POLL_INTERVAL_MS) > 0) {
            ssize_t got = read(output, chunk, sizeof(chunk));
            open = got > 0;
            buf_add(last_output, chunk, open ? (size_t)got : 0);
        }
        if (last_output->length > KEPT_OUTPUT)
            buf_drop_front(last_output, last_output->length - KEPT_OUTPUT);
        progress_update(size_of_files(directory), 0);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    return status;
}

static int run_client(const char *hadoop, const char *uri, const char *directory, const char *file,
                      struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_sys(err, errno, "create a pipe");
    AUTO_CLOSE int output = ends[0];
    pid_t pid;
    int problem =
        spawn((const char *[]){ hadoop, "fs", "-copyToLocal", uri, file, NULL }, ends[1], &pid);
    close(ends[1]);
    if (problem)
        return error_sys(
            err, problem,
            "that scheme needs a hadoop client (see the agent's --hadoop_home): run %s", hadoop);
    AUTO_BUF struct buf last_output = { 0 };
    if (follow(pid, output, directory, &last_output) == 0)
        return 0;
    return error_set(err, "`%s fs -copyToLocal` failed: %s", hadoop,
                     last_output.length ? text_trim(last_output.data) : "it gave no reason");
}

int sources_hadoop_copy(const char *hadoop, const char *uri, const char *name, int out,
                        struct error *err)
{
    char pattern[] = ".hadoop-XXXXXX";
    AUTO_FREE char *directory = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!directory)
        return error_sys(err, errno, "create a directory in the sandbox");
    AUTO_FREE char *file = xasprintf("%s/file", directory);
    AUTO_FREE char *checksums = xasprintf("%s/.file.crc", directory);
    if (run_client(hadoop, uri, directory, file, err) < 0)
        return -1;
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_sys(err, errno, "open what %s was to write", hadoop);
    if (S_ISDIR(status.st_mode) && files_move(file, name, err) < 0)
        return -1;
    unlink(file);
    unlink(checksums);
    rmdir(directory);
    return S_ISDIR(status.st_mode) ? SOURCE_IS_DIRECTORY : files_copy(fd, out, err);
}
