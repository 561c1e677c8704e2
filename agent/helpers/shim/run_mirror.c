#include "agent/helpers/shim/run_mirror.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/helpers/shim/shim.h"
#include "agent/runtime/process_tree.h"
#include "agent/runtime/run_file.h"
#include "common/base/text.h"

enum { POLL_INTERVAL_NS = 50 * 1000 * 1000 };

struct mirror {
    int original;
    int copy;
    off_t copied;
};

/* Returns false if the disk has not taken all of it. */
static bool copy_new_lines(struct mirror *mirror)
{
    char text[4096];
    for (ssize_t got; (got = pread(mirror->original, text, sizeof(text), mirror->copied)) > 0;) {
        ssize_t put = write(mirror->copy, text, (size_t)got);
        if (put <= 0)
            return false;
        mirror->copied += put;
    }
    return true;
}

/* A mirror ends when its own copy is deleted, since the next launcher then starts another. */
static _Noreturn void follow(struct mirror *mirror)
{
    sigset_t kills;
    sigemptyset(&kills);
    sigaddset(&kills, SHIM_KILL_SIGNAL);
    for (struct stat status; fstat(mirror->copy, &status) == 0 && status.st_nlink;) {
        siginfo_t request;
        struct run_facts facts;
        bool is_asked =
            sigtimedwait(&kills, &request, &(struct timespec){ .tv_nsec = POLL_INTERVAL_NS }) > 0;
        run_file_parse(mirror->original, &facts);
        if (is_asked && facts.shim)
            sigqueue(facts.shim, SHIM_KILL_SIGNAL, request.si_value);
        if (copy_new_lines(mirror) && !facts.shim)
            break;
    }
    _exit(EXIT_SUCCESS);
}

static void start_mirror(struct mirror *mirror, const char *path, void (*detach)(void))
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0)
        return;
    if (fork() == 0) {
        detach();
        prctl(PR_SET_NAME, "mezzo-mirror");
        mirror->copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
        if (mirror->copy < 0 || !run_file_lock(mirror->copy))
            _exit(EXIT_FAILURE);
        copy_new_lines(mirror);
        close(ready[1]);
        follow(mirror);
    }
    close(ready[1]);
    while (read(ready[0], &(char){ 0 }, 1) > 0)
        continue;
    close(ready[0]);
}

/* Any process can take a shim's name, but only a shim can lock a private file of ours. */
static void examine_descriptor(pid_t shim, int links, const char *number, void (*detach)(void))
{
    char target[PATH_MAX] = "";
    struct stat status;
    if (readlinkat(links, number, target, sizeof(target) - 1) < 0 || *target != '/')
        return;
    char *name = strrchr(target, '/') + 1;
    char *suffix = strstr(name, " (deleted)");
    if (suffix)
        *suffix = '\0';
    AUTO_FREE char *path = xasprintf("%s/%s", RUNS_DIRECTORY, name);
    if (*name == NOTE_PREFIX || access(path, F_OK) == 0 || fstatat(links, number, &status, 0) < 0 ||
        status.st_mode != (S_IFREG | 0600) || status.st_uid != geteuid())
        return;
    AUTO_CLOSE int original = openat(links, number, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct run_facts facts;
    if (original < 0)
        return;
    run_file_parse(original, &facts);
    if (facts.shim == shim)
        start_mirror(&(struct mirror){ .original = original }, path, detach);
}

static bool is_our_shim(pid_t pid)
{
    AUTO_BUF struct buf name = { 0 };
    AUTO_FREE char *directory = xasprintf("/proc/%d/cwd", pid);
    struct stat theirs;
    struct stat ours;
    return process_read(&name, pid, "comm") &&
           text_equal(buf_text(&name), SHIM_PROCESS_NAME "\n") && stat(directory, &theirs) == 0 &&
           stat(".", &ours) == 0 && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void examine_shim(pid_t shim, void (*detach)(void))
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", shim);
    DIR *links = opendir(path);
    if (!links)
        return;
    for (const struct dirent *entry; (entry = readdir(links)) != NULL;)
        examine_descriptor(shim, dirfd(links), entry->d_name, detach);
    closedir(links);
}

void run_mirror_start_all(void (*detach)(void))
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_our_shim(pid))
            examine_shim(pid, detach);
    }
    closedir(processes);
}
