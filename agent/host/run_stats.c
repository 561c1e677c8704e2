#include "agent/host/run_stats.h"

#include <fcntl.h>

bool run_stats_read_if_live(const char *work_dir, const char *run_id, struct run_facts *facts)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s", work_dir, RUNS_DIRECTORY, run_id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    run_file_parse(fd, facts);
    return facts->shim && !facts->ended;
}

struct process run_stats_sum(const struct run_facts *facts, uint32_t *processes)
{
    AUTO(process_list_free)
    struct process_list list = process_list_of(facts->init ? facts->init : facts->shim);
    struct process sum = { 0 };
    for (size_t i = 0; i < list.count; i++) {
        sum.cpu_ms += list.items[i].cpu_ms;
        sum.system_ms += list.items[i].system_ms;
        sum.memory += list.items[i].memory;
    }
    *processes = (uint32_t)list.count;
    return sum;
}

struct throttling run_stats_throttling(const struct run_facts *facts)
{
    int64_t periods = cgroup_metric(&facts->cgroup, CPU_PERIODS);
    if (periods < 0)
        return (struct throttling){ 0 };
    return (struct throttling){ .is_known = true,
                                .periods = periods,
                                .throttled_periods = run_stats_value(facts, THROTTLED_PERIODS, 0),
                                .throttled_ms = run_stats_value(facts, THROTTLED_MS, 0) };
}

int64_t run_stats_value(const struct run_facts *facts, enum cgroup_metric metric, int64_t summed)
{
    int64_t value = cgroup_metric(&facts->cgroup, metric);
    return value < 0 ? summed : value;
}
