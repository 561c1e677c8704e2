#include "tests/bench/measure.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define FLOOR_SECONDS 1.5

void die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    say("%s", text);
    exit(EXIT_FAILURE);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

void remove_tree(const char *directory)
{
    if (nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0)
        die("remove %s: %s", directory, strerror(errno));
}

pid_t fork_or_die(void)
{
    pid_t pid = fork();
    if (pid < 0)
        die("fork: %s", strerror(errno));
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    return pid;
}

pid_t spawn(const char *const *argv, int output)
{
    return spawn_with(argv, output, -1);
}

pid_t spawn_with(const char *const *argv, int output, int errors)
{
    AUTO_FREE char *relative = xasprintf("../bin/%s", argv[0]);
    AUTO_FREE char *path = path_beside_program(relative);
    pid_t pid = fork_or_die();
    if (pid == 0) {
        if ((output < 0 || dup2(output, STDOUT_FILENO) >= 0) &&
            (errors < 0 || dup2(errors, STDERR_FILENO) >= 0))
            execv(path, (char *const *)argv);
        say("%s: %s", path, strerror(errno));
        _exit(EXIT_FAILURE);
    }
    return pid;
}

void await_success(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, 0) < 0 || status != 0)
        die("a measured command failed, with wait status %d", status);
}

_Noreturn static void become_task(const char *sandbox)
{
    const char *argv[] = { "sh", "-c", "true", NULL };
    if (mkdir(sandbox, 0700) == 0 && chdir(sandbox) == 0 &&
        dup2(open("stdout", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO) >= 0 &&
        dup2(open("stderr", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO) >= 0)
        execve("/bin/sh", (char *const *)argv, (char *[]){ NULL });
    _exit(EXIT_FAILURE);
}

static long spawn_until(const char *directory, size_t cpu, double deadline)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof(only), &only);
    long count = 0;
    for (; seconds_now() < deadline; count++) {
        AUTO_FREE char *sandbox = xasprintf("%s/floor-%d-%ld", directory, getpid(), count);
        pid_t pid = fork_or_die();
        if (pid == 0)
            become_task(sandbox);
        await_success(pid);
    }
    return count;
}

double measure_spawn_floor(const char *directory)
{
    cpu_set_t allowed;
    pid_t workers[CPU_SETSIZE];
    size_t count = 0;
    long *total =
        mmap(NULL, sizeof(*total), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (total == MAP_FAILED || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        die("prepare the floor: %s", strerror(errno));
    double start = seconds_now();
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        pid_t pid = fork_or_die();
        workers[count++] = pid;
        if (pid == 0) {
            __atomic_add_fetch(total, spawn_until(directory, cpu, start + FLOOR_SECONDS),
                               __ATOMIC_SEQ_CST);
            _exit(EXIT_SUCCESS);
        }
    }
    while (count)
        await_success(workers[--count]);
    double rate = (double)*total / (seconds_now() - start);
    munmap(total, sizeof(*total));
    return rate;
}

static char *read_proc(pid_t pid, const char *name)
{
    struct error gone;
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/%s", pid, pid, name);
    char *text = file_read_text(path, &gone);
    return text ? text : xstrdup("");
}

double measure_resident_mib(pid_t pid)
{
    AUTO_FREE char *status = read_proc(pid, "status");
    const char *line = strstr(status, "\nVmRSS:");
    if (!line)
        die("cannot read the memory of process %d", pid);
    return strtod(line + strlen("\nVmRSS:"), NULL) / 1024;
}

double measure_cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        die("cannot read the processor time of process %d", pid);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

size_t measure_descriptors(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
    DIR *directory = opendir(path);
    size_t count = 0;
    if (!directory)
        die("%s: %s", path, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        if (*entry->d_name != '.')
            count++;
    }
    closedir(directory);
    return count;
}

static void add_tree(pid_t parent, struct footprint *footprint)
{
    AUTO_FREE char *children = read_proc(parent, "children");
    char *at = children;
    for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10)) > 0;) {
        AUTO_FREE char *name = read_proc(pid, "comm");
        AUTO_FREE char *memory = read_proc(pid, "smaps_rollup");
        const char *line = strstr(memory, "\nPss:");
        /* A helper may have ended since it was listed. */
        if (!line)
            continue;
        if (!text_starts_with(name, "mezzo-"))
            footprint->tasks++;
        footprint->mib += strtod(line + strlen("\nPss:"), NULL) / 1024;
        add_tree(pid, footprint);
    }
}

struct footprint measure_footprint(pid_t root)
{
    struct footprint footprint = { 0 };
    add_tree(root, &footprint);
    return footprint;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    if (a < b)
        return -1;
    return a > b ? 1 : 0;
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare);
    return values[count / 2];
}
