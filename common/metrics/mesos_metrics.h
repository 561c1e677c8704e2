/* Gathers metrics in Mesos's format, which is a flat list of names and numbers. The list lives in
 * the arena that the caller provides. */
#pragma once

#include "common/resources/resources.h"

struct metrics {
    struct arena *arena;
    Metric **items;
    size_t count;
};

void mesos_metrics_add(struct metrics *metrics, double value, const char *name_format, ...)
    PRINTF_LIKE(3, 4);
/* Adds PREFIX/cpus_total, PREFIX/cpus_used, PREFIX/cpus_percent and so on. */
void mesos_metrics_add_resources(struct metrics *metrics, const char *prefix,
                                 const struct resources *total, const struct resources *used);
void mesos_metrics_add_system(struct metrics *metrics); /* of this machine */
void mesos_metrics_write_json(const struct metrics *metrics, struct buf *out);
/* Returns a bag with one entry for each resource that has metrics: cpus, gpus, mem and disk, even
 * on a cluster without any, and whatever else `total` has. The caller frees it. */
struct resources mesos_metrics_resource_names(const struct resources *total);
