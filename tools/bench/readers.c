/* Offers while /state is polled. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/net/address.h"
#include "tools/bench/benchmarks.h"
#include "tools/bench/measure.h"
#include "tools/bench/swarm.h"

enum { AGENTS = 1000, SLOTS = 50, POLLERS = 10, PROBES = 2000, PROBE_PAUSE_MS = 5 };

static int ask_for_state(const struct rig *rig)
{
    static const char REQUEST[] = "GET /state HTTP/1.0\r\n\r\n";
    AUTO_FREE char *path = xasprintf("%s/master.sock", rig->directory);
    struct error err;
    int fd = connect_unix(path, &err);
    if (fd < 0 || write_all(fd, REQUEST, strlen(REQUEST)) < 0)
        die("cannot ask for /state");
    return fd;
}

/* Returns its size. */
static size_t read_state(const struct rig *rig)
{
    static char slice[MIB];
    AUTO_CLOSE int fd = ask_for_state(rig);
    size_t size = 0;
    char last = 0;
    for (ssize_t got = 1; got;) {
        poll(&(struct pollfd){ fd, POLLIN }, 1, -1);
        got = read(fd, slice, sizeof(slice));
        size += (size_t)MAX(got, 0);
        last = (char)(got > 0 ? slice[got - 1] : last);
    }
    if (last != '}')
        die("/state was cut short");
    return size;
}

/* Adds 1 to *answers for each. */
static pid_t start_poller(const struct rig *rig, uint64_t *answers)
{
    pid_t pid = fork_or_die();
    if (pid)
        return pid;
    closefrom(STDERR_FILENO + 1);
    while (read_state(rig))
        __atomic_add_fetch(answers, 1, __ATOMIC_RELAXED);
    _exit(EXIT_FAILURE);
}

static void report_offers(struct swarm *swarm, const char *label)
{
    static double times[PROBES];
    for (size_t i = 0; i < PROBES; i++) {
        times[i] = 1000 * swarm_time_offer(swarm, i % swarm->count);
        poll(NULL, 0, PROBE_PAUSE_MS);
    }
    double middle = median(times, PROBES);
    printf("%-24s %7.2f ms median, %.2f at the 99th percentile, %.1f at most\n", label, middle,
           times[PROBES * 99 / 100], times[PROBES - 1]);
}

void bench_readers(const char *directory)
{
    struct swarm swarm;
    pid_t pollers[POLLERS];
    uint64_t *answers =
        mmap(NULL, sizeof(*answers), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    swarm_start(&swarm, directory, AGENTS, SLOTS, (const char *[]){ "--stall_timeout=1h", NULL });
    swarm_fill(&swarm);
    printf("Freed to offered, with %d emulated agents and %d running tasks\n", AGENTS,
           AGENTS * SLOTS);
    report_offers(&swarm, "no readers");
    AUTO_CLOSE int stalled = ask_for_state(&swarm.rig);
    for (size_t i = 0; i < POLLERS; i++)
        pollers[i] = start_poller(&swarm.rig, answers);
    double start = seconds_now();
    report_offers(&swarm, "10 pollers, 1 stalled");
    double rate = (double)*answers / (seconds_now() - start);
    for (size_t i = 0; i < POLLERS; i++) {
        kill(pollers[i], SIGKILL);
        waitpid(pollers[i], NULL, 0);
    }
    printf("/state meanwhile         %7.1f answers/s of %s\n", rate,
           format_size((int64_t)read_state(&swarm.rig)).text);
    munmap(answers, sizeof(*answers));
    swarm_stop(&swarm);
}
