#include "master/core/cluster/usage_history.h"

#include "master/core/alloc/allocator.h"

enum { SAMPLE_MS = 10 * SECOND_MS, KEPT_SAMPLES = DAY_MS / SAMPLE_MS, SHOWN_SAMPLES = 360 };

static const char *const sampled[] = { "cpus", "mem", "disk", "gpus" };

struct sample {
    int64_t wall_ms;
    int64_t capacity[COUNT_OF(sampled)];
    int64_t used[COUNT_OF(sampled)];
};

static const struct sample *sample_before(const struct master *master, uint64_t age)
{
    return &master->samples[(master->samples_taken - 1 - age) % KEPT_SAMPLES];
}

void usage_history_sample(struct master *master)
{
    if (master->samples_taken &&
        llabs(master->timers.wall_ms - sample_before(master, 0)->wall_ms) < SAMPLE_MS)
        return;
    if (!master->samples)
        master->samples = xcalloc(KEPT_SAMPLES, sizeof(struct sample));
    struct sample *sample = &master->samples[master->samples_taken % KEPT_SAMPLES];
    master->samples_taken++;
    sample->wall_ms = master->timers.wall_ms;
    for (size_t i = 0; i < COUNT_OF(sampled); i++) {
        sample->capacity[i] = resources_amount(allocator_capacity(master), sampled[i]);
        sample->used[i] = resources_amount(allocator_used(master), sampled[i]);
    }
}

static struct resource_list amounts_list(const int64_t *amounts, struct arena *arena)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    for (size_t i = 0; i < COUNT_OF(sampled); i++)
        resources_put_scalar(&bag, sampled[i], amounts[i]);
    return resources_to_list(&bag, REFINED, arena);
}

void usage_history_describe(ClusterStatus *status, const struct master *master, uint64_t seconds,
                            struct arena *arena)
{
    uint64_t count =
        MIN(MIN(seconds * SECOND_MS / SAMPLE_MS, master->samples_taken), (uint64_t)KEPT_SAMPLES);
    uint64_t step = (count + SHOWN_SAMPLES - 1) / SHOWN_SAMPLES;
    for (uint64_t age = count; age-- > 0;) {
        const struct sample *sample = sample_before(master, age);
        /* The same samples are chosen from one request to the next, so that a chart stands
         * still. */
        if ((master->samples_taken - age) % step)
            continue;
        struct resource_list capacity = amounts_list(sample->capacity, arena);
        struct resource_list used = amounts_list(sample->used, arena);
        PB_APPEND(arena, status, history,
                  ARENA_MSG(arena, ClusterStatusSample, .time = in_seconds(sample->wall_ms),
                            LIST(capacity, capacity), LIST(used, used)));
    }
}

void usage_history_destroy(struct master *master)
{
    free(master->samples);
}
