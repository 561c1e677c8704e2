/* /state: how long it takes, and what it costs everyone else. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/net/address.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/emulator.h"
#include "tests/bench/measure.h"

enum { AGENTS = 1000, SLOTS = 50, POLLERS = 10 };
enum { STATE_AGENTS = 20000, STATE_SLOTS = 20, WAVE = 10000, ROUNDS = 5 };

static int ask_for_state(const struct harness *harness)
{
    static const char REQUEST[] = "GET /state HTTP/1.0\r\n\r\n";
    AUTO_FREE char *path = xasprintf("%s/master.sock", harness->directory);
    struct error err;
    int fd = connect_unix(path, &err);
    if (fd < 0 || write_all(fd, REQUEST, strlen(REQUEST)) < 0)
        die("cannot ask for /state");
    return fd;
}

/* Reads all of /state, and returns its size. */
static size_t read_state(const struct harness *harness)
{
    static char slice[MIB];
    AUTO_CLOSE int fd = ask_for_state(harness);
    size_t size = 0;
    char last = 0;
    for (ssize_t got = 1; got;) {
        poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
        got = read(fd, slice, sizeof(slice));
        size += (size_t)MAX(got, 0);
        if (got > 0)
            last = slice[got - 1];
    }
    if (last != '}')
        die("/state was cut short");
    return size;
}

/* Starts a process that reads /state again and again, and counts the answers in *answers. */
static pid_t start_poller(const struct harness *harness, uint64_t *answers)
{
    pid_t pid = fork_or_die();
    if (pid)
        return pid;
    closefrom(STDERR_FILENO + 1);
    while (read_state(harness))
        __atomic_add_fetch(answers, 1, __ATOMIC_RELAXED);
    _exit(EXIT_FAILURE);
}

void bench_readers(const char *directory)
{
    struct emulator emulator;
    pid_t pollers[POLLERS];
    uint64_t *answers =
        mmap(NULL, sizeof(*answers), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    emulator_start(&emulator, directory, AGENTS, SLOTS,
                   (const char *[]){ "--stall_timeout=1h", NULL });
    emulator_fill(&emulator);
    printf("Freed to offered, with %d emulated agents and %d running tasks\n", AGENTS,
           AGENTS * SLOTS);
    emulator_report_offers(&emulator, "no readers");
    AUTO_CLOSE int stalled = ask_for_state(&emulator.harness);
    for (size_t i = 0; i < POLLERS; i++)
        pollers[i] = start_poller(&emulator.harness, answers);
    double start = seconds_now();
    emulator_report_offers(&emulator, "10 pollers, 1 stalled");
    double rate = (double)*answers / (seconds_now() - start);
    for (size_t i = 0; i < POLLERS; i++) {
        kill(pollers[i], SIGKILL);
        waitpid(pollers[i], NULL, 0);
    }
    printf("/state meanwhile         %7.1f answers/s of %s\n", rate,
           format_size((int64_t)read_state(&emulator.harness)).text);
    munmap(answers, sizeof(*answers));
    emulator_stop(&emulator);
}

struct pinger {
    struct client client;
    double sent_at;
    double longest;
};

static void ping(struct client *client)
{
    CONTAINER_OF(client, struct pinger, client)->sent_at = seconds_now();
    client_send(client, FRAME(PING, SET(request, 1), .ping = MSG(Empty)));
}

static void on_pong(struct client *client, const Frame *frame UNUSED)
{
    struct pinger *pinger = CONTAINER_OF(client, struct pinger, client);
    pinger->longest = MAX(pinger->longest, seconds_now() - pinger->sent_at);
    poll(NULL, 0, 1);
    ping(client);
}

static double time_state(struct harness *harness)
{
    int status = 0;
    double since = seconds_now();
    pid_t reader = fork_or_die();
    if (!reader)
        _exit(read_state(harness) ? EXIT_SUCCESS : EXIT_FAILURE);
    HARNESS_AWAIT(harness, waitpid(reader, &status, WNOHANG) > 0);
    if (status)
        die("the reader of /state failed");
    return seconds_now() - since;
}

void bench_state(const char *directory)
{
    static const struct client_handlers handlers = { .on_up = ping, .on_frame = on_pong };
    struct emulator emulator;
    struct pinger pinger = { 0 };
    double times[ROUNDS];
    emulator_start(&emulator, directory, STATE_AGENTS, STATE_SLOTS,
                   (const char *[]){ "--agent_ping_timeout=15mins", NULL });
    emulator_launch(&emulator, (uint64_t)STATE_AGENTS * STATE_SLOTS);
    /* A process has too few descriptors for all at once. An agent that is away is still listed. */
    for (size_t first = 0; first < STATE_AGENTS; first += WAVE) {
        emulator_hang_up(&emulator, 0, first);
        emulator_dial(&emulator, first, WAVE);
        HARNESS_AWAIT(&emulator.harness, emulator.started == (first + WAVE) * STATE_SLOTS);
    }
    printf("%d emulated agents, %d of them connected, and %d running tasks\n", STATE_AGENTS, WAVE,
           STATE_AGENTS * STATE_SLOTS);
    size_t size = read_state(&emulator.harness);
    client_init(&pinger.client, &emulator.harness, IDENTITY_USER, "bench", &handlers);
    client_dial(&pinger.client);
    HARNESS_AWAIT(&emulator.harness, pinger.longest > 0);
    for (size_t i = 0; i < ROUNDS; i++)
        times[i] = time_state(&emulator.harness);
    printf("/state                   %7.2f s for %s\n", median(times, ROUNDS),
           format_size((int64_t)size).text);
    printf("longest ping meanwhile   %7.1f ms\n", 1000 * pinger.longest);
    client_free(&pinger.client);
    emulator_stop(&emulator);
}
