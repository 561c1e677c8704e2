#include "agent/link/usage.h"

#include <dirent.h>

#include "agent/host/run_stats.h"
#include "common/base/system.h"
#include "common/loop/worker.h"

/* All who ask during one measurement share it. */
struct usage_server {
    const char *work_dir;
    void (*send)(void *context, const Frame *frame);
    void *context;
    struct worker *worker;
    struct work_item work;
    bool is_measuring;
    struct buf requests; /* the id of each, as a uint64_t */

    struct arena arena; /* belongs to the worker while it measures */
    Usage *usage;
};

static UsageRun *measure_run(const struct run_facts *facts, struct arena *arena)
{
    uint32_t processes;
    struct process sum = run_stats_sum(facts, &processes);
    struct throttling throttling = run_stats_throttling(facts);
    bool is_capped = throttling.periods > 0;
    return ARENA_MSG(
        arena, UsageRun, .memory_bytes = (uint64_t)run_stats_value(facts, WORKING_SET, sum.memory),
        .cpu_ms = (uint64_t)run_stats_value(facts, CPU_MS, sum.cpu_ms), .processes = processes,
        MAYBE(cpu_periods, is_capped, (uint64_t)throttling.periods),
        MAYBE(throttled_periods, is_capped, (uint64_t)throttling.throttled_periods),
        MAYBE(throttled_ms, is_capped, (uint64_t)throttling.throttled_ms));
}

static void measure(struct work_item *work)
{
    struct usage_server *server = CONTAINER_OF(work, struct usage_server, work);
    AUTO_FREE char *path = xasprintf("%s/%s", server->work_dir, RUNS_DIRECTORY);
    server->usage = ARENA_MSG(&server->arena, Usage, .clock_ms = (uint64_t)clock_monotonic_ms());
    DIR *runs = opendir(path);
    if (!runs)
        return;
    for (const struct dirent *entry; (entry = readdir(runs)) != NULL;) {
        struct run_facts facts;
        if (*entry->d_name == NOTE_PREFIX ||
            !run_stats_read_if_live(server->work_dir, entry->d_name, &facts))
            continue;
        UsageRun *run = measure_run(&facts, &server->arena);
        run->run_id = arena_strdup(&server->arena, entry->d_name);
        PB_APPEND(&server->arena, server->usage, runs, run);
    }
    closedir(runs);
}

static void answer(struct work_item *work)
{
    struct usage_server *server = CONTAINER_OF(work, struct usage_server, work);
    for (size_t at = 0; at < server->requests.length; at += sizeof(uint64_t)) {
        uint64_t request;
        memcpy(&request, server->requests.data + at, sizeof(request));
        server->send(server->context, FRAME(USAGE, SET(request, request), .usage = server->usage));
    }
    usage_drop_requests(server);
    arena_free(&server->arena);
    server->is_measuring = false;
}

void usage_serve(struct usage_server *server, uint64_t request)
{
    buf_add(&server->requests, &request, sizeof(request));
    if (server->is_measuring)
        return;
    server->is_measuring = true;
    worker_submit(server->worker, &server->work);
}

void usage_drop_requests(struct usage_server *server)
{
    buf_free(&server->requests);
}

struct usage_server *usage_server_create(struct event_base *base, const char *work_dir,
                                         void (*send)(void *context, const Frame *frame),
                                         void *context)
{
    return NEW(struct usage_server, .work_dir = work_dir, .send = send, .context = context,
               .worker = worker_create(base), .work = { .run = measure, .done = answer });
}

void usage_server_destroy(struct usage_server *server)
{
    if (!server)
        return;
    usage_drop_requests(server);
    worker_destroy(server->worker);
    free(server);
}
