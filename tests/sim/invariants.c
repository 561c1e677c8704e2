#include "tests/sim/invariants.h"

#include <check.h>
#include <sys/wait.h>

#include "common/base/text.h"
#include "tests/sim/sharing.h"

unsigned check_every = 1;

struct resources bag_of(struct resource_list list)
{
    struct resources bag = { 0 };
    struct error err;
    if (resources_from_list(&bag, list, &err) < 0)
        ck_abort_msg("malformed resources: %s", err.text);
    return bag;
}

struct resources bag_from_text(const char *text)
{
    struct resources bag = { 0 };
    struct error err;
    if (resources_parse(&bag, text, &err) < 0)
        ck_abort_msg("malformed resources: %s", err.text);
    return bag;
}

/* Adding merges ranges, so a port that is in both would otherwise go unnoticed. */
static void add_disjoint(const struct world *world, struct resources *sum,
                         const struct resources *part, const char *hostname)
{
    int64_t ports = resources_amount(sum, "ports") + resources_amount(part, "ports");
    resources_add(sum, part);
    REQUIRE(world, resources_amount(sum, "ports") == ports,
            "a port of %s is given out twice, among %s", hostname, resources_format(part));
}

static void add_listed(const struct world *world, struct resources *sum, struct resource_list list,
                       const char *hostname)
{
    AUTO_RESOURCES struct resources part = bag_of(list);
    add_disjoint(world, sum, &part, hostname);
}

/* `claim` must fit into what the host's real processes leave of `total`. */
static void check_room(const struct host *host, const struct resources *total,
                       const struct resources *claim, const char *what)
{
    AUTO_RESOURCES struct resources room = origins_of(total);
    AUTO_RESOURCES struct resources claimed = origins_of(claim);
    LIST_EACH (process, &host->processes, struct process, link) {
        if (process->state != PROCESS_RUNNING || process->orphan)
            continue;
        AUTO_RESOURCES struct resources held = origins_of(&process->resources);
        resources_subtract(&room, &held);
    }
    REQUIRE(host->world, resources_contain(&room, &claimed),
            "%s holds %s, but the processes on %s leave only %s", what, resources_format(claim),
            host->name, resources_format(&room));
}

void check_process_start(const struct process *process)
{
    const struct host *host = process->host;
    REQUIRE(host->world, !process->task->started, "%s runs twice", process->task->id);
    REQUIRE(host->world, !process->task->invalid, "%s runs though it is invalid",
            process->task->id);
    LIST_EACH (other, &host->processes, struct process, link) {
        for (size_t i = 0; other->state == PROCESS_RUNNING && !other->orphan && !process->orphan &&
                           i < other->resources.count;
             i++)
            REQUIRE(host->world,
                    !resource_kind_volume(other->resources.items[i].kind) ||
                        !resources_contain(
                            &process->resources,
                            &(struct resources){ .items = &other->resources.items[i], .count = 1 }),
                    "%s and %s use one volume", process->task->id, other->task->id);
    }
    AUTO_RESOURCES struct resources total = bag_from_text(host->resources);
    /* What was launched before the host shrank is kept, whether or not it still fits. */
    if (!process->orphan && process->task->launched_ms > host->resized_ms)
        check_room(host, &total, &process->resources, process->task->id);
}

static void check_outcome(const struct world *world, const struct sim_task *task, TaskState state,
                          const Outcome *outcome)
{
    const struct run_end *end = &task->true_end;
    int status = W_EXITCODE(outcome->exit_code, outcome->signal);
    TaskState fitting = TASK_FINISHED;
    if (end->killed)
        fitting = TASK_KILLED;
    else if (end->status)
        fitting = TASK_FAILED;
    REQUIRE(world, task->started && !task->running && end->ending == RUN_EXITED,
            "%s is said to have exited, but has not", task->id);
    REQUIRE(world, status == end->status && state == fitting,
            "%s is said to be %s with the wait status %#x, but is %s with %#x", task->id,
            task_state_name(state), (unsigned)status, task_state_name(fitting),
            (unsigned)end->status);
}

void check_update(const struct world *world, const struct sim_task *task, const TaskStatus *status,
                  const Outcome *outcome)
{
    if (world->skips_invariants)
        return;
    TaskState state = status->state;
    bool has_status = outcome->has_exit_code || outcome->has_signal;
    if (has_status && !task->in_executor)
        check_outcome(world, task, state, outcome);
    REQUIRE(world, state != TASK_FINISHED || (task->started && !task->running),
            "%s is said to have finished, but has not", task->id);
    REQUIRE(world,
            has_status || task->in_executor ||
                (state != TASK_FINISHED && (state != TASK_FAILED || task->cannot_start)),
            "%s is said to be %s, without an exit status", task->id, task_state_name(state));
    REQUIRE(world, state != TASK_RUNNING || task->started, "%s is said to run, but never has",
            task->id);
    /* Once a later launch has ended, this update may be a repeat about an earlier one. */
    bool is_about_this_launch = task->phase == PHASE_LAUNCHED || task->launches == 1;
    REQUIRE(world, !is_about_this_launch || !outcome->never_started || !task->started,
            "%s is said never to have started, but it has", task->id);
    if (task->phase != PHASE_LAUNCHED)
        return;
    /* An id is in use until the master has heard that its last end was acknowledged. */
    bool is_too_soon = task->launches > 1 && strstr(text_or(status->message, ""), "in use");
    REQUIRE(world, state != TASK_ERROR || task->invalid || is_too_soon,
            "%s is valid, but was rejected: %s", task->id, status->message);
}

static void check_sum(const struct world *world, const AgentView *agent,
                      const struct resources *total, const struct resources *used)
{
    AUTO_RESOURCES struct resources sum = resources_copy(used);
    add_listed(world, &sum, RESOURCES_OF(agent, offered), agent->hostname);
    add_listed(world, &sum, RESOURCES_OF(agent, free), agent->hostname);
    if (resources_contain(total, used)) {
        REQUIRE(world, resources_equal(&sum, total), "on %s, used + offered + free is %s, not %s",
                agent->hostname, resources_format(&sum), resources_format(total));
        return;
    }
    /* Tasks have outlasted their host's size, or their reservation. */
    AUTO_RESOURCES struct resources whole = origins_of(total);
    AUTO_RESOURCES struct resources taken = origins_of(used);
    REQUIRE(world,
            world_host(world, agent->hostname)->resized_ms >= 0 ||
                resources_contain(&whole, &taken),
            "%s uses %s of %s", agent->hostname, resources_format(used), resources_format(total));
    REQUIRE(world,
            resources_amount(&sum, "cpus") ==
                MAX(resources_amount(total, "cpus"), resources_amount(used, "cpus")),
            "on %s, used + offered + free is %s", agent->hostname, resources_format(&sum));
}

static void check_offered(const struct world *world, const AgentView *agent,
                          const struct resources *total, const Listing *listing)
{
    AUTO_RESOURCES struct resources offered = bag_of(RESOURCES_OF(agent, offered));
    AUTO_RESOURCES struct resources sum = { 0 };
    for (size_t i = 0; i < listing->n_offers; i++) {
        if (text_equal(listing->offers[i]->agent_id, agent->id))
            add_listed(world, &sum, RESOURCES_OF(listing->offers[i], resources), agent->hostname);
    }
    REQUIRE(world, resources_equal(&sum, &offered), "the offers of %s hold %s, not %s",
            agent->hostname, resources_format(&sum), resources_format(&offered));
    REQUIRE(world, !sum.count || !agent->n_holds, "%s is offered though it is %s", agent->hostname,
            agent->holds[0]);
    check_room(world_host(world, agent->hostname), total, &sum, "what is offered");
}

static void check_used(const struct world *world, const AgentView *agent,
                       const struct resources *used, const Listing *listing)
{
    AUTO_RESOURCES struct resources sum = { 0 };
    size_t count = 0;
    for (size_t i = 0; !text_equal(agent->state, "unreachable") && i < listing->n_tasks; i++) {
        if (!text_equal(listing->tasks[i]->agent_id, agent->id))
            continue;
        add_listed(world, &sum, RESOURCES_OF(listing->tasks[i], resources), agent->hostname);
        count++;
    }
    /* A task that the master has ended is listed as ended, yet holds its resources until it is
     * killed. */
    bool some_ended_by_master = agent->tasks > count;
    REQUIRE(world,
            agent->tasks >= count && resources_contain(used, &sum) &&
                (world->has_executors || resources_equal(used, &sum) != some_ended_by_master),
            "%zu unfinished tasks on %s hold %s, but %u tasks are charged %s", count,
            agent->hostname, resources_format(&sum), agent->tasks, resources_format(used));
}

void check_after_step(struct world *world)
{
    struct leader *leader = &world->leader;
    if (world->skips_invariants || !leader_is_awake(leader) ||
        (!leader->unchecked && leader->checked_batch == leader->disk.ended))
        return;
    leader->unchecked = false;
    leader->checked_batch = leader->disk.ended;
    bool is_due = world->changes % check_every == 0;
    world->changes++;
    if (!is_due)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    const Listing *agents = leader_list(leader, LIST_REQUEST_KIND_AGENTS, true, &arena);
    const Listing *offers = leader_list(leader, LIST_REQUEST_KIND_OFFERS, true, &arena);
    const Listing *tasks = leader_list(leader, LIST_REQUEST_KIND_TASKS, true, &arena);
    for (size_t i = 0; i < agents->n_agents; i++) {
        const AgentView *agent = agents->agents[i];
        AUTO_RESOURCES struct resources total = bag_of(RESOURCES_OF(agent, resources));
        AUTO_RESOURCES struct resources used = bag_of(RESOURCES_OF(agent, used));
        check_sum(world, agent, &total, &used);
        check_offered(world, agent, &total, offers);
        check_used(world, agent, &used, tasks);
    }
    check_sharing(world, (struct listings){ .agents = agents, .offers = offers, .tasks = tasks });
}

static int check_scheduler_at_rest(const struct scheduler *scheduler, struct error *err)
{
    LIST_EACH (task, &scheduler->tasks, struct sim_task, link) {
        if (!scheduler->gone && task->phase == PHASE_WAITING)
            return error_set(err, "%s never got an offer that fits", task->id);
        if (!scheduler->gone && task->phase == PHASE_LAUNCHED)
            return error_set(err, "the end of %s never reached its framework, which last heard %s",
                             task->id, task_state_name(task->told));
    }
    return 0;
}

static int check_host_at_rest(const struct host *host, struct error *err)
{
    LIST_EACH (process, &host->processes, struct process, link) {
        if (process->has_run_file)
            return error_set(err, "%s still has the %s of %s", host->name,
                             process->state == PROCESS_ENDED ? "run file" : "process",
                             process->task->id);
    }
    if (disk_count(&host->disk, "runs") || disk_count(&host->disk, "progress") ||
        disk_count(&host->disk, "statuses"))
        return error_set(err, "%s still stores a run", host->name);
    return 0;
}

static int check_master_at_rest(struct world *world, struct error *err)
{
    if (!leader_is_awake(&world->leader))
        return error_set(err, "the master is down");
    AUTO_ARENA struct arena arena = { 0 };
    const Listing *listing = leader_list(&world->leader, LIST_REQUEST_KIND_AGENTS, true, &arena);
    if (listing->n_agents != world->host_count)
        return error_set(err, "the master lists %zu agents", listing->n_agents);
    for (size_t i = 0; i < listing->n_agents; i++) {
        const AgentView *agent = listing->agents[i];
        AUTO_RESOURCES struct resources listed = bag_of(RESOURCES_OF(agent, resources));
        AUTO_RESOURCES struct resources real =
            bag_from_text(world_host(world, agent->hostname)->resources);
        if (agent->n_holds || agent->n_used || !resources_equal(&listed, &real))
            return error_set(err, "%s is held, in use or of the wrong size", agent->hostname);
    }
    listing = leader_list(&world->leader, LIST_REQUEST_KIND_TASKS, true, &arena);
    if (listing->n_tasks)
        return error_set(err, "the master still lists %s", listing->tasks[0]->id);
    if (leader_list(&world->leader, LIST_REQUEST_KIND_EXECUTORS, true, &arena)->n_executors ||
        leader_list(&world->leader, LIST_REQUEST_KIND_VOLUMES, true, &arena)->n_volumes)
        return error_set(err, "the master still lists an executor or a volume");
    listing = leader_list(&world->leader, LIST_REQUEST_KIND_FRAMEWORKS, false, &arena);
    for (size_t i = 0; i < listing->n_frameworks; i++) {
        if (listing->frameworks[i]->n_used)
            return error_set(err, "%s is still charged", listing->frameworks[i]->name);
    }
    return 0;
}

int check_at_rest(struct world *world, struct error *err)
{
    for (size_t i = 0; i < world->scheduler_count; i++) {
        if (check_scheduler_at_rest(&world->schedulers[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < world->host_count; i++) {
        if (check_host_at_rest(&world->hosts[i], err) < 0)
            return -1;
    }
    return check_master_at_rest(world, err);
}
