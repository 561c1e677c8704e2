#include "common/metrics/mesos_metrics.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "common/codec/json.h"

static const char *const usual[] = { "cpus", "gpus", "mem", "disk" };

void mesos_metrics_add(struct metrics *metrics, double value, const char *name_format, ...)
{
    va_list args;
    va_start(args, name_format);
    AUTO_FREE char *name = xvasprintf(name_format, args);
    va_end(args);
    ARENA_APPEND(metrics->arena, metrics->items, metrics->count,
                 ARENA_MSG(metrics->arena, Metric, .name = arena_strdup(metrics->arena, name),
                           SET(value, value)));
}

void mesos_metrics_add_resources(struct metrics *metrics, const char *prefix,
                                 const struct resources *total, const struct resources *used)
{
    static const char *const suffixes[] = { "total", "used", "percent" };
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        double all = (double)resources_amount(total, usual[i]) / 1000;
        double taken = (double)resources_amount(used, usual[i]) / 1000;
        const double values[] = { all, taken, all > 0 ? taken / all : 0 };
        for (size_t j = 0; j < COUNT_OF(suffixes); j++) {
            mesos_metrics_add(metrics, values[j], "%s/%s_%s", prefix, usual[i], suffixes[j]);
            mesos_metrics_add(metrics, 0, "%s/%s_revocable_%s", prefix, usual[i], suffixes[j]);
        }
    }
}

struct resources mesos_metrics_resource_names(const struct resources *total)
{
    struct resources names = resources_copy(total);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        resources_adjust(&names, usual[i], 1);
    return names;
}

void mesos_metrics_add_system(struct metrics *metrics)
{
    static const int minutes[] = { 1, 5, 15 };
    struct sysinfo system = { 0 };
    sysinfo(&system);
    mesos_metrics_add(metrics, (double)sysconf(_SC_NPROCESSORS_ONLN), "system/cpus_total");
    for (size_t i = 0; i < COUNT_OF(minutes); i++)
        mesos_metrics_add(metrics, (double)system.loads[i] / (1 << SI_LOAD_SHIFT),
                          "system/load_%dmin", minutes[i]);
    mesos_metrics_add(metrics, (double)system.totalram * system.mem_unit, "system/mem_total_bytes");
    mesos_metrics_add(metrics, (double)system.freeram * system.mem_unit, "system/mem_free_bytes");
}

void mesos_metrics_write_json(const struct metrics *metrics, struct buf *out)
{
    json_raw(out, NULL, "{");
    for (size_t i = 0; i < metrics->count; i++)
        json_number(out, metrics->items[i]->name, metrics->items[i]->value);
    buf_putc(out, '}');
}
