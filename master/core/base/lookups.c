#include "master/core/base/lookups.h"

#include "master/core/base/access.h"
#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"

struct agent *agent_find_or_refuse(const struct request *request, const char *name)
{
    const struct master *master = request->master;
    AUTO_FREE char *address = text_lower(name);
    struct agent *agent = map_get(&master->agents_by_id, name);
    const struct machine *machine = machine_find(master, name);
    if (!agent)
        agent = map_get(&master->agents_by_address, address);
    if (agent)
        return agent;
    if (machine && machine->agents.count == 1)
        return LIST_HEAD_OF(&machine->agents, struct agent, machine_link);
    if (machine && machine->agents.count)
        request_refuse(request, REFUSAL_CODE_INVALID, "%s has %zu agents; name one as HOST:PORT",
                       machine->name, machine->agents.count);
    else if (machine && machine->away_sets.count)
        request_refuse(
            request, REFUSAL_CODE_NOT_FOUND,
            "there is no agent '%s' now; its reservations and volumes wait for the next, "
            "unless `masterctl agent forget` drops them",
            machine->name);
    else
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "there is no agent '%.255s'; `masterctl agents` lists them", name);
    return NULL;
}

struct framework *framework_find_or_fail(const struct master *master, const char *id,
                                         struct error *err)
{
    struct framework *framework = framework_find(master, id);
    if (!framework)
        error_set(err, "there is no framework '%.255s'; `masterctl frameworks` lists them", id);
    return framework;
}

/* Ranks the runs of one task id. Each quality outweighs all those after it. */
static int preference(const struct task *task, const struct peer *peer)
{
    int rank = 0;
    if (task_belongs_to(task, &peer->identity))
        rank += 4;
    if (!task_state_is_terminal(task->row.state))
        rank += 2;
    if (!task->row.rejected)
        rank += 1;
    return rank;
}

/* Returns the newest of the best runs of the task id, or NULL. Sets *ambiguous to an equally good
 * run of another framework, if there is one. */
static struct task *find_by_task_id(const struct request *request, const TaskName *name,
                                    const struct task **ambiguous)
{
    struct task *best = NULL;
    LIST_EACH (task, multimap_get(&request->master->tasks_by_id, name->task), struct task,
               id_link) {
        if (name->framework_id && !text_equal(name->framework_id, task->row.framework_id))
            continue;
        int order = best ? preference(task, request->peer) - preference(best, request->peer) : 1;
        if (order < 0)
            continue;
        if (order > 0)
            *ambiguous = NULL;
        else if (!text_equal(best->row.framework_id, task->row.framework_id))
            *ambiguous = best;
        best = task;
    }
    return best;
}

struct task *task_find_or_refuse(const struct request *request, const TaskName *name)
{
    const struct task *ambiguous = NULL;
    struct task *best = map_get(&request->master->tasks_by_run, name->task);
    if (!best)
        best = find_by_task_id(request, name, &ambiguous);
    const struct framework *framework = request->peer->framework;
    if (!best && framework &&
        (request->master->unreported_agents ||
         (framework->predates_master && timer_is_running(&request->master->unknown_agent_wait))))
        request_refuse(request, REFUSAL_CODE_UNAVAILABLE,
                       "the master knows no task '%.255s' yet, and waits for agents to return",
                       name->task);
    else if (!best)
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "there is no task '%.255s'; `masterctl tasks` lists them", name->task);
    else if (!task_belongs_to(best, &request->peer->identity))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "the task '%s' belongs to %s",
                       best->row.task_id, best->row.user);
    else if (ambiguous)
        request_refuse(request, REFUSAL_CODE_INVALID,
                       "several frameworks have a task '%s', among them %s and %s; choose one with "
                       "--framework",
                       best->row.task_id, ambiguous->row.framework_id, best->row.framework_id);
    else if (best->row.rejected && request->frame->body_case == FRAME_BODY_READ_OUTPUT)
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "the task '%s' has no output, because the master rejected it: %s",
                       best->row.task_id, text_or(best->row.message, ""));
    else if (access_admit(request,
                          map_get(&request->master->frameworks_by_id, best->row.framework_id)))
        return best;
    return NULL;
}

bool hostname_check_or_refuse(const struct request *request, const char *hostname)
{
    struct error err;
    if (check_hostname(hostname, &err) == 0)
        return true;
    request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    return false;
}
