#include "master/core/calls/launch.h"

#include <assert.h>

#include "master/core/base/backlogs.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/calls/validate.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/credentials.h"
#include "master/core/reservations/volumes.h"

/* This is the state of one call of launch_tasks. */
struct launching {
    const struct request *request;
    const struct proposed_task *proposed;
    struct agent *agent;
    ExecutorName *runs_in; /* once its executor is known or made */
    struct arena arena;
};

/* Returns whether root was named for the task, and has been taken to mean another user. */
static bool runs_in_place_of_root(const struct proposed_task *proposed)
{
    const CommandInfo *command = proposed_task_command(proposed);
    if (command && text_is_set(command->user))
        return !text_equal(command->user, proposed->user);
    return proposed->framework->named_root;
}

/* `executor` holds the members of the row that concern executors. */
static RunLaunch *create_run(struct launching *launching, const TaskInfo *task,
                             const struct resources *resources, TaskRow executor)
{
    struct master *master = launching->request->master;
    const struct peer *peer = launching->request->peer;
    struct framework *framework = peer->framework;
    const char *user = launching->proposed->user;
    bool named_root = runs_in_place_of_root(launching->proposed);
    bool is_limited = peer->identity.no_system_account;
    struct arena *arena = &launching->arena;
    char *run_id = arena_alloc(arena, UUID_TEXT_SIZE);
    rng_uuid_text(&master->rng, run_id);
    AUTO_FREE char *command = command_summary(task->command);
    const TaskRow *row = MSG(
        TaskRow, .run_id = run_id, .task_id = task->task_id->value, .framework_id = framework->id,
        .name = task->name, .user = user, .owner = framework->owner, .command = command,
        .extras = task_extras(task, arena), .role = launching->proposed->role,
        MAYBE(named_root, named_root, named_root), MAYBE(no_system_account, is_limited, is_limited),
        .executor_digest = executor.executor_digest, .executor_id = executor.executor_id,
        .executor_run_id = executor.executor_run_id, COPY(in_default_executor, &executor));
    const struct task *created = task_create(master, row, resources, launching->agent, framework);
    if (!task_is_executor(created))
        blacklist_note_launch(master, created);
    if (named_root && !framework->named_root)
        log_info("root means the submitter task=%s framework=%s effect=it " IN_PLACE_OF_ROOT,
                 row->task_id, framework->id, user);
    log_debug("task launched task=%s framework=%s run=%s host=%s user=%s", row->task_id,
              framework->id, run_id, launching->agent->info->hostname, user);

    struct resource_list list = resources_to_list(
        resources,
        (struct resource_format){ .refined = true, .allocation_role = launching->proposed->role },
        arena);
    TaskInfo *sent = arena_copy(arena, task, sizeof(*task));
    sent->resources = list.items;
    sent->n_resources = list.count;
    sent->executor = NULL;
    RunLaunch *launch = ARENA_MSG(
        arena, RunLaunch, .run_id = run_id,
        .framework = ARENA_MSG(arena, FrameworkReport, .info = framework->info,
                               .owner = framework->owner, .access = framework->access),
        .task = sent, .user = user, MAYBE(epoch, master->config.epoch != 0, master->config.epoch),
        SET(launched_ms, created->row.launched_ms),
        SET(root_allowed, master->config.root_submissions),
        MAYBE(no_system_account, is_limited, is_limited));
    volumes_note_launch(master, launching->agent, launch, arena);
    return launch;
}

static RunLaunch *create_executor(struct launching *launching)
{
    const struct proposed_task *proposed = launching->proposed;
    struct arena *arena = &launching->arena;
    ExecutorInfo *info = arena_copy(arena, proposed->executor_info, sizeof(*info));
    const char *id = info->executor_id->value;
    const TaskInfo *as_task = MSG(TaskInfo, .name = text_or(info->name, id),
                                  .task_id = ARENA_MSG(arena, TaskID, .value = id),
                                  .agent_id = proposed->task->agent_id, .command = info->command);
    RunLaunch *launch = create_run(launching, as_task, &proposed->executor_resources,
                                   (TaskRow){ .executor_digest = proposed->executor_digest });
    info->framework_id = proposed->framework->info->id;
    info->resources = launch->task->resources;
    info->n_resources = launch->task->n_resources;
    launch->executor = info;
    launch->executor_digest = proposed->executor_digest;
    return launch;
}

static RunLaunch *create_task(struct launching *launching)
{
    const struct proposed_task *proposed = launching->proposed;
    const ExecutorInfo *info = proposed->executor_info;
    if (!info) {
        RunLaunch *launch =
            create_run(launching, proposed->task, &proposed->resources, (TaskRow){ 0 });
        launch->attachment = proposed->framework->attachment;
        return launch;
    }
    RunLaunch *new_executor = NULL;
    if (!proposed->executor && !launching->runs_in)
        new_executor = create_executor(launching);
    if (!launching->runs_in)
        launching->runs_in = ARENA_MSG(
            &launching->arena, ExecutorName,
            .run_id = new_executor ? new_executor->run_id : proposed->executor->row.run_id,
            .executor_id = info->executor_id->value,
            MAYBE(is_default, executor_is_default(info), executor_is_default(info)));
    ExecutorName *name = launching->runs_in;
    RunLaunch *launch = create_run(launching, proposed->task, &proposed->resources,
                                   (TaskRow){ .executor_id = name->executor_id,
                                              .executor_run_id = name->run_id,
                                              SET(in_default_executor, name->is_default) });
    launch->runs_in = name;
    launch->new_executor = new_executor;
    return launch;
}

static void add_secret(struct launching *launching, RunLaunch *launch)
{
    if (!launch || !credentials_task_gets_secret(launch))
        return;
    char *secret = arena_alloc(&launching->arena, DIGEST_TEXT_SIZE);
    credentials_task_secret(launching->request->master, launch->run_id, secret);
    launch->secret = secret;
}

void launch_tasks(const struct request *request, const struct proposed_task *proposed, size_t count,
                  struct agent *agent)
{
    struct master *master = request->master;
    assert(count == 1 || (count > 1 && proposed->is_in_group));
    assert(proposed->agent == agent);
    struct launching launching = { .request = request, .agent = agent };
    RunLaunch *first = NULL;
    bool reuses_id = false;
    for (size_t i = 0; i < count; i++) {
        launching.proposed = &proposed[i];
        if (task_newest_run(master, proposed[i].framework, proposed[i].task->task_id->value))
            reuses_id = true;
        RunLaunch *launch = create_task(&launching);
        add_secret(&launching, launch);
        add_secret(&launching, launch->new_executor);
        if (first)
            PB_APPEND(&launching.arena, first, rest_of_group, launch);
        else
            first = launch;
        launch->group = proposed[i].is_in_group ? first->run_id : NULL;
    }
    backlog_add(master, agent, proposed->framework->user, &first->base);
    /* The agent is the authority on its tasks, so a launch need not wait for the master's disk. But
     * a master that restarted knowing only the earlier run would give its end as that of this one.
     * Nor may a task use a reservation or a volume that a restart would undo. */
    if (reuses_id || !journal_is_committed(&master->journal, agent->conversion_ticket))
        peer_confirm(master, agent->peer, FRAME(LAUNCH, .launch = first),
                     (struct confirmation){ 0 });
    else
        peer_send(master, agent->peer, FRAME(LAUNCH, .launch = first));
    arena_free(&launching.arena);
}
