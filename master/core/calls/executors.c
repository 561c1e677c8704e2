#include "master/core/calls/executors.h"

#include <inttypes.h>

#include "master/core/base/backlogs.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/tasks.h"

/* Digests are stored, so neither this order nor the hashes may change. */
static const char *const compared_fields[] = { "data",   "resources", "command",  "name",
                                               "source", "container", "discovery" };
enum { HASH_DIGITS = 16 };

struct task *executor_find(const struct agent *agent, const struct framework *framework,
                           const char *id)
{
    LIST_EACH (executor, &agent->executors, struct task, executor_link) {
        if (!executor->row.vacated && text_equal(executor->row.task_id, id) &&
            text_equal(executor->row.framework_id, framework->id))
            return executor;
    }
    return NULL;
}

static uint64_t hash_message(const void *message)
{
    AUTO_BUF struct buf packed = { 0 };
    if (message)
        pb_pack(message, &packed);
    return hash_bytes(packed.data, packed.length, 0);
}

/* Variables and URIs often come out of a hash table, so their order does not count. */
static uint64_t hash_command(const CommandInfo *command)
{
    uint64_t hash = hash_text(text_or(command->value, ""), command->shell != 0);
    hash = hash_text(text_or(command->user, ""), hash);
    for (size_t i = 0; i < command->n_arguments; i++)
        hash = hash_text(command->arguments[i], hash);
    for (size_t i = 0; i < command->n_uris; i++)
        hash += hash_message(command->uris[i]);
    for (size_t i = 0; command->environment && i < command->environment->n_variables; i++)
        hash += hash_message(command->environment->variables[i]);
    return hash;
}

char *executor_digest(const ExecutorInfo *info, const struct resources *resources)
{
    AUTO_FREE char *resources_text = resources_format(resources);
    const uint64_t hashes[COUNT_OF(compared_fields)] = {
        hash_bytes(info->data.data, info->data.len, 0),
        hash_text(resources_text, 0),
        info->command ? hash_command(info->command) : 0,
        hash_text(text_or(info->name, ""), 0),
        hash_text(text_or(info->source, ""), 0),
        hash_message(info->container),
        hash_message(info->discovery),
    };
    struct buf digest = { 0 };
    for (size_t i = 0; i < COUNT_OF(hashes); i++)
        buf_printf(&digest, "%0*" PRIx64, HASH_DIGITS, hashes[i]);
    return buf_take(&digest);
}

const char *executor_difference(const char *digest, const char *other)
{
    for (size_t i = 0; i < COUNT_OF(compared_fields); i++) {
        if (strncmp(digest, other, (i + 1) * HASH_DIGITS) != 0)
            return compared_fields[i];
    }
    return NULL;
}

static struct task *find_or_refuse(const struct request *request, const AgentID *agent_id,
                                   const ExecutorID *id)
{
    const struct agent *agent = map_get(&request->master->agents_by_id, agent_id->value);
    struct task *executor =
        agent ? executor_find(agent, request->peer->framework, id->value) : NULL;
    if (!executor)
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "the framework has no custom executor '%.255s' on the agent %.255s",
                       id->value, agent_id->value);
    return executor;
}

void on_shutdown(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallShutdown *shutdown = call->shutdown;
    /* In Mesos a command task has an executor of the same id. */
    struct task *task =
        map_get(&request->peer->framework->tasks_by_id, shutdown->executor_id->value);
    if (!task || task->row.executor_id ||
        !text_equal(task->row.agent_id, shutdown->agent_id->value))
        task = find_or_refuse(request, shutdown->agent_id, shutdown->executor_id);
    if (!task)
        return;
    task_kill(request->master, task, FRAMEWORK_CAUSE, -1);
    request_done(request);
}

void on_framework_message(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallMessage *message = call->message;
    const struct task *executor = find_or_refuse(request, message->agent_id, message->executor_id);
    if (!executor)
        return;
    struct peer *agent = executor->agent->peer;
    if (message->data.len > MAX_EXECUTOR_PAYLOAD) {
        request_refuse(request, REFUSAL_CODE_MALFORMED, "the message is larger than %s",
                       format_size(MAX_EXECUTOR_PAYLOAD).text);
        return;
    }
    struct user *user = request->peer->framework->user;
    if (!agent || backlog_is_full_for(request->master, executor->agent, user)) {
        peer_notify(request->master, request->peer,
                    "a message for the executor '%s' is lost: the agent on %s %s",
                    executor->row.task_id, executor->row.hostname,
                    agent ? "has yet to take much that was sent earlier" : "is not connected");
    } else {
        backlog_add(request->master, executor->agent, user, &message->base);
        peer_send(request->master, agent,
                  FRAME(RUN_MESSAGE, .run_message = MSG(RunMessage, .run_id = executor->row.run_id,
                                                        .data = message->data)));
    }
    request_done(request);
}

void on_executor_message(const struct request *request)
{
    const RunMessage *message = request->frame->run_message;
    const struct agent *agent = request->peer->agent;
    const struct task *executor = map_get(&request->master->tasks_by_run, message->run_id);
    if (!executor || !task_is_executor(executor) || executor->agent != agent ||
        !executor->framework)
        return;
    framework_send(request->master, executor->framework,
                   EVENT(MESSAGE, .message = MSG(SchedulerEventMessage, .agent_id = agent->info->id,
                                                 .executor_id = MSG(ExecutorID,
                                                                    .value = executor->row.task_id),
                                                 .data = message->data)));
}
