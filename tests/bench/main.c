/* mezzo-bench [NAME...]: runs those benchmarks, or all of them. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/loop/loop.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/measure.h"

static const struct benchmark {
    const char *name;
    void (*run)(const char *directory);
} benchmarks[] = {
    { "node", bench_node },           { "confined", bench_confined },
    { "crowded", bench_crowded },     { "allocation", bench_allocation },
    { "cold", bench_cold },           { "lives", bench_lives },
    { "endurance", bench_endurance }, { "large", bench_large },
    { "readers", bench_readers },     { "state", bench_state },
};

static const struct benchmark *find(const char *name)
{
    AUTO_BUF struct buf names = { 0 };
    for (size_t i = 0; i < COUNT_OF(benchmarks); i++) {
        if (text_equal(benchmarks[i].name, name))
            return &benchmarks[i];
        buf_printf(&names, " %s", benchmarks[i].name);
    }
    die("there is no benchmark '%s', but:%s", name, names.data);
}

static void run(const struct benchmark *benchmark)
{
    AUTO_FREE char *directory =
        xasprintf("%s/mezzo-bench-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    if (!mkdtemp(directory) || chmod(directory, 0711) < 0)
        die("%s: %s", directory, strerror(errno));
    printf("\n== %s, on %ld cores\n", benchmark->name, sysconf(_SC_NPROCESSORS_ONLN));
    benchmark->run(directory);
    remove_tree(directory);
}

int main(int argc, char **argv)
{
    process_prepare();
    process_raise_file_limit();
    setvbuf(stdout, NULL, _IOLBF, 0);
    log_set_level(LOG_LEVEL_NONE);
    for (size_t i = 0; argc == 1 && i < COUNT_OF(benchmarks); i++)
        run(&benchmarks[i]);
    for (int i = 1; i < argc; i++)
        run(find(argv[i]));
    return EXIT_SUCCESS;
}
