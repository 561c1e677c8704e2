#include "agent/core/limits.h"

#include "common/base/text.h"

static int64_t saturating_sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

void limits_add(struct limits *limits, const struct limits *more)
{
    limits->cpus += more->cpus;
    limits->cpu_cap = saturating_sum(limits->cpu_cap, more->cpu_cap);
    limits->asks_for_cpu_cap |= more->asks_for_cpu_cap;
    limits->mem = saturating_sum(limits->mem, more->mem);
    limits->mem_cap = saturating_sum(limits->mem_cap, more->mem_cap);
}

void limits_add_disk(struct limits *limits, int64_t bytes)
{
    limits->disk = saturating_sum(limits->disk, bytes);
}

bool limits_need_same_cgroup(const struct limits *a, const struct limits *b)
{
    return a->cpus == b->cpus && a->cpu_cap == b->cpu_cap &&
           a->asks_for_cpu_cap == b->asks_for_cpu_cap && a->mem == b->mem &&
           a->mem_cap == b->mem_cap && text_equal(a->gpus, b->gpus);
}

void limits_free(struct limits *limits)
{
    free(limits->gpus);
    free(limits->others_gpus);
    free(limits->volumes);
    free(limits->group_volumes);
    *limits = (struct limits){ 0 };
}
