#include "agent/api/usage.h"

#include <dirent.h>
#include <fcntl.h>

#include "agent/shim/process_tree.h"
#include "agent/shim/run_file.h"
#include "common/base/system.h"
#include "common/net/worker.h"

/* All who ask during one measurement share it. */
struct usage_server {
    const char *work_dir;
    void (*send)(void *context, const Frame *frame);
    void *context;
    struct worker *worker;
    struct job job;
    bool is_measuring;
    struct buf requests; /* their numbers */

    struct arena arena; /* the worker's while it measures */
    Usage *usage;
};

static UsageRun *measure_run(const struct run_facts *facts, struct arena *arena)
{
    AUTO(process_list_free) struct process_list processes = process_list_of(facts->shim);
    int64_t memory = cgroup_figure(&facts->cgroup, WORKING_SET);
    int64_t cpu_ms = cgroup_figure(&facts->cgroup, CPU_MS);
    UsageRun *run =
        ARENA_MSG(arena, UsageRun, .memory_bytes = (uint64_t)MAX(memory, 0),
                  .cpu_ms = (uint64_t)MAX(cpu_ms, 0), .processes = (uint32_t)processes.count);
    for (size_t i = 0; i < processes.count; i++) {
        run->memory_bytes += memory < 0 ? (uint64_t)processes.items[i].memory : 0;
        run->cpu_ms += cpu_ms < 0 ? (uint64_t)processes.items[i].cpu_ms : 0;
    }
    return run;
}

static void measure(struct job *job)
{
    struct usage_server *server = CONTAINER_OF(job, struct usage_server, job);
    AUTO_FREE char *path = xasprintf("%s/%s", server->work_dir, RUNS_DIRECTORY);
    server->usage = ARENA_MSG(&server->arena, Usage, .clock_ms = (uint64_t)clock_monotonic_ms());
    DIR *runs = opendir(path);
    if (!runs)
        return;
    for (const struct dirent *entry; (entry = readdir(runs)) != NULL;) {
        AUTO_CLOSE int fd = *entry->d_name == NOTE_PREFIX
                                ? -1
                                : openat(dirfd(runs), entry->d_name, O_RDONLY | O_CLOEXEC);
        struct run_facts facts = { 0 };
        if (fd >= 0)
            run_file_parse(fd, &facts);
        if (!facts.shim || facts.ended)
            continue;
        UsageRun *run = measure_run(&facts, &server->arena);
        run->run_id = arena_strdup(&server->arena, entry->d_name);
        PB_APPEND(&server->arena, server->usage, runs, run);
    }
    closedir(runs);
}

static void answer(struct job *job)
{
    struct usage_server *server = CONTAINER_OF(job, struct usage_server, job);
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
    worker_submit(server->worker, &server->job);
}

void usage_drop_requests(struct usage_server *server)
{
    buf_free(&server->requests);
}

struct usage_server *usage_server_create(struct event_base *base, const char *work_dir,
                                         void (*send)(void *context, const Frame *frame),
                                         void *context)
{
    return NEW(struct usage_server, work_dir, send, context, worker_create(base),
               { measure, answer });
}

void usage_server_destroy(struct usage_server *server)
{
    if (!server)
        return;
    usage_drop_requests(server);
    worker_destroy(server->worker);
    free(server);
}
