/* One real node with 64 slots, beside this machine's own floor. A machine's speed drifts, so each
 * round measures both sides back to back. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"

enum { ROUNDS = 3, ARRAY_TASKS = 2000, LATENCY_RUNS = 101, SLOTS = 64, TIMEOUT_S = 60 };
enum { CROWD = 1000 };

static pid_t start_cluster(const char *directory, int slots, bool with_cgroups)
{
    int ready[2];
    char said[4096];
    AUTO_FREE char *work_dir = xasprintf("--work_dir=%s", directory);
    AUTO_FREE char *resources = xasprintf("--resources=cpus:%d;mem:%d", slots, slots * 128);
    AUTO_FREE char *master = xasprintf("unix:%s/master.sock", directory);
    if (pipe2(ready, O_CLOEXEC) < 0)
        die("pipe: %s", strerror(errno));
    pid_t cluster = spawn((const char *[]){ "mezzo-local", work_dir, resources, "--port=0",
                                            with_cgroups ? NULL : "--isolation=none", NULL },
                          ready[1]);
    close(ready[1]);
    if (read(ready[0], said, sizeof(said)) <= 0)
        die("the cluster did not start");
    close(ready[0]);
    setenv("MEZZO_MASTER", master, 1);
    return cluster;
}

static pid_t start_run(int count, const char *script)
{
    AUTO_FREE char *count_text = xasprintf("%d", count);
    return spawn((const char *[]){ "masterctl", "run", "--quiet", "-n", count_text, "--", "/bin/sh",
                                   "-c", script, NULL },
                 -1);
}

static double time_run(int count)
{
    double start = seconds_now();
    await_success(start_run(count, "true"));
    return seconds_now() - start;
}

static void report_throughput(const char *directory)
{
    double floors[ROUNDS];
    double rates[ROUNDS];
    double ratios[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++) {
        floors[i] = measure_spawn_floor(directory);
        rates[i] = ARRAY_TASKS / time_run(ARRAY_TASKS);
        ratios[i] = rates[i] / floors[i];
    }
    printf("spawn floor              %7.0f processes/s\n", median(floors, ROUNDS));
    printf("masterctl run -n %-7d %7.0f tasks/s\n", ARRAY_TASKS, median(rates, ROUNDS));
    printf("share of the floor       %7.0f %%\n", 100 * median(ratios, ROUNDS));
}

static void report_latency(void)
{
    double times[LATENCY_RUNS];
    for (size_t i = 0; i < LATENCY_RUNS; i++)
        times[i] = time_run(1);
    printf("one task, start to exit  %7.1f ms\n", 1000 * median(times, LATENCY_RUNS));
}

static void report_memory(pid_t cluster, const char *directory, int tasks)
{
    /* Each task reads this FIFO until we close it. */
    AUTO_FREE char *fifo = xasprintf("%s/hold", directory);
    AUTO_FREE char *script = xasprintf("exec cat '%s'", fifo);
    int hold = mkfifo(fifo, 0600) == 0 ? open(fifo, O_RDWR | O_CLOEXEC) : -1;
    if (hold < 0)
        die("%s: %s", fifo, strerror(errno));
    struct footprint idle = measure_footprint(cluster);
    pid_t run = start_run(tasks, script);
    double deadline = seconds_now() + TIMEOUT_S;
    while (measure_footprint(cluster).tasks < (size_t)tasks) {
        if (seconds_now() > deadline)
            die("the tasks did not start");
        poll(NULL, 0, 50);
    }
    /* This gives masterctl time to begin following their output, which is part of the cost. */
    poll(NULL, 0, 1000);
    struct footprint busy = measure_footprint(cluster);
    close(hold);
    await_success(run);
    printf("idle master and agent    %7.1f MiB proportional\n", idle.mib);
    printf("each running task        %7.2f MiB proportional, its own `cat` included\n",
           (busy.mib - idle.mib) / tasks);
}

static void stop_cluster(pid_t cluster)
{
    kill(cluster, SIGTERM);
    await_success(cluster);
}

static void measure_node(const char *directory, bool with_cgroups)
{
    printf("One agent with %d slots and %s\n", SLOTS,
           with_cgroups ? "cgroups, unless it says that it can use none" : "--isolation=none");
    pid_t cluster = start_cluster(directory, SLOTS, with_cgroups);
    report_memory(cluster, directory, SLOTS);
    report_latency();
    report_throughput(directory);
    stop_cluster(cluster);
}

void bench_node(const char *directory)
{
    measure_node(directory, false);
}

void bench_confined(const char *directory)
{
    measure_node(directory, true);
}

void bench_crowded(const char *directory)
{
    printf("One agent with %d running tasks and --isolation=none\n", CROWD);
    pid_t cluster = start_cluster(directory, CROWD, false);
    report_memory(cluster, directory, CROWD);
    stop_cluster(cluster);
}
