/* Whole task lives through one master: offer, launch, three statuses, and their acknowledgements.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/units.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/emulator.h"
#include "tests/bench/measure.h"

enum { AGENTS = 1000, SLOTS = 8, ROUNDS = 3, ROUND_TASKS = 100000, ENDURED_TASKS = 1000000 };

static void start(struct emulator *emulator, const char *directory)
{
    emulator_start(emulator, directory, AGENTS, SLOTS, (const char *[]){ NULL });
    emulator->tasks_end_at_once = true;
    emulator_dial(emulator, 0, AGENTS);
    HARNESS_AWAIT(&emulator->harness, emulator->registered == AGENTS);
    printf("%d emulated agents of %d slots, over TLS\n", AGENTS, SLOTS);
}

static double tasks_per_second(struct emulator *emulator)
{
    double since = seconds_now();
    emulator_launch(emulator, ROUND_TASKS);
    HARNESS_AWAIT(&emulator->harness, !emulator->wanted &&
                                          emulator->finished == emulator->launched &&
                                          !emulator->runs_by_id.count);
    return ROUND_TASKS / (seconds_now() - since);
}

void bench_lives(const char *directory)
{
    struct emulator emulator;
    double rates[ROUNDS];
    start(&emulator, directory);
    double cpu = measure_cpu_seconds(emulator.harness.master);
    for (size_t i = 0; i < ROUNDS; i++)
        rates[i] = tasks_per_second(&emulator);
    printf("whole task lives         %7.0f a second\n", median(rates, ROUNDS));
    printf("the master's processor   %7.1f us for each\n",
           1e6 * (measure_cpu_seconds(emulator.harness.master) - cpu) / (ROUNDS * ROUND_TASKS));
    emulator_stop(&emulator);
}

static double file_mib(const char *directory, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_size / MIB : 0;
}

void bench_endurance(const char *directory)
{
    struct emulator emulator;
    start(&emulator, directory);
    puts("    TASKS  RESIDENT MiB  DESCRIPTORS  DATABASE MiB  ITS LOG MiB");
    while (emulator.finished < ENDURED_TASKS) {
        tasks_per_second(&emulator);
        printf("%9zu  %12.1f  %11zu  %12.1f  %11.1f\n", (size_t)emulator.finished,
               measure_resident_mib(emulator.harness.master),
               measure_descriptors(emulator.harness.master),
               file_mib(emulator.harness.directory, "master.db"),
               file_mib(emulator.harness.directory, "master.db-wal"));
    }
    emulator_stop(&emulator);
}
