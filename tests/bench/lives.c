/* Whole task lives through one master: offer, launch, three statuses, and their acknowledgements.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/units.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/emulator.h"
#include "tests/bench/measure.h"

enum { AGENTS = 1000, SLOTS = 8, ROUNDS = 3, ROUND_TASKS = 100000, ENDURED_TASKS = 1000000 };

static void start(struct swarm *swarm, const char *directory)
{
    swarm_start(swarm, directory, AGENTS, SLOTS, (const char *[]){ NULL });
    swarm->tasks_end_at_once = true;
    swarm_dial(swarm, 0, AGENTS);
    RIG_AWAIT(&swarm->rig, swarm->registered == AGENTS);
    printf("%d emulated agents of %d slots, over TLS\n", AGENTS, SLOTS);
}

static double tasks_per_second(struct swarm *swarm)
{
    double since = seconds_now();
    swarm_launch(swarm, ROUND_TASKS);
    RIG_AWAIT(&swarm->rig,
              !swarm->wanted && swarm->finished == swarm->launched && !swarm->runs_by_id.count);
    return ROUND_TASKS / (seconds_now() - since);
}

void bench_lives(const char *directory)
{
    struct swarm swarm;
    double rates[ROUNDS];
    start(&swarm, directory);
    double cpu = measure_cpu_seconds(swarm.rig.master);
    for (size_t i = 0; i < ROUNDS; i++)
        rates[i] = tasks_per_second(&swarm);
    printf("whole task lives         %7.0f a second\n", median(rates, ROUNDS));
    printf("the master's processor   %7.1f us for each\n",
           1e6 * (measure_cpu_seconds(swarm.rig.master) - cpu) / (ROUNDS * ROUND_TASKS));
    swarm_stop(&swarm);
}

static double file_mib(const char *directory, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_size / MIB : 0;
}

void bench_endurance(const char *directory)
{
    struct swarm swarm;
    start(&swarm, directory);
    puts("    TASKS  RESIDENT MiB  DESCRIPTORS  DATABASE MiB  ITS LOG MiB");
    while (swarm.finished < ENDURED_TASKS) {
        tasks_per_second(&swarm);
        printf("%9zu  %12.1f  %11zu  %12.1f  %11.1f\n", (size_t)swarm.finished,
               measure_resident_mib(swarm.rig.master), measure_descriptors(swarm.rig.master),
               file_mib(swarm.rig.directory, "master.db"),
               file_mib(swarm.rig.directory, "master.db-wal"));
    }
    swarm_stop(&swarm);
}
