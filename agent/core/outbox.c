#include "agent/core/outbox.h"

#include "agent/core/executor_limits.h"
#include "agent/core/records.h"

enum { MAX_OUTBOX_BYTES = 4 * MAX_EXECUTOR_PAYLOAD, EVENT_OVERHEAD = 256 };

struct queued_event {
    ExecutorEvent *event; /* NULL for a LAUNCH, which is not copied because it can be large */
    struct run *task;
    size_t size;
    uint64_t ticket;
    struct link link;
};

static struct queued_event *enqueue(struct node *node, struct executor *executor,
                                    struct queued_event queued)
{
    assert(executor->stream);
    struct queued_event *copy = xmemdup(&queued, sizeof(queued));
    copy->ticket = journal_ticket(&node->journal);
    executor->outbox_bytes += copy->size;
    list_append(&executor->outbox, &copy->link);
    list_append(&node->sending_executors, &executor->sending_link);
    return copy;
}

static void discard(struct executor *executor, struct queued_event *queued)
{
    if (queued->task)
        queued->task->queued_launch = NULL;
    executor->outbox_bytes -= queued->size;
    list_remove(&queued->link);
    pb_free(queued->event);
    free(queued);
}

void outbox_add(struct node *node, struct executor *executor, const ExecutorEvent *event)
{
    size_t size = protobuf_c_message_get_packed_size(&event->base) + EVENT_OVERHEAD;
    if (executor->stream)
        enqueue(node, executor,
                (struct queued_event){ .event = pb_clone(event, NULL), .size = size });
}

bool outbox_offer(struct node *node, struct executor *executor, const ExecutorEvent *event)
{
    if (!executor->stream || executor->outbox_bytes > MAX_OUTBOX_BYTES)
        return false;
    outbox_add(node, executor, event);
    return true;
}

/* The handover is stored before it happens, because an agent that restarted and handed the task
 * over again would run it twice. */
void outbox_add_launch(struct node *node, struct run *task)
{
    if (!task->executor->stream)
        return;
    records_set_started(node, task, true);
    task->queued_launch = enqueue(node, task->executor, (struct queued_event){ .task = task });
}

void outbox_withdraw_launch(struct node *node, struct run *task)
{
    if (!task->queued_launch)
        return;
    discard(task->executor, task->queued_launch);
    records_set_started(node, task, false);
}

void outbox_open(struct node *node, struct executor *executor, void *stream)
{
    const RunLaunch *launch = executor->run->launch;
    AgentInfo agent = *node->info;
    agent.id = launch->task->agent_id;
    ExecutorEventSubscribed *subscribed =
        MSG(ExecutorEventSubscribed, .executor_info = launch->executor,
            .framework_info = launch->framework->info, .agent_info = &agent,
            .container_id = MSG(ContainerID, .value = launch->run_id));
    assert(!executor->stream && !executor->outbox.count);
    executor->stream = stream;
    bool has_room =
        node->io.send_event(stream, EXECUTOR_EVENT(SUBSCRIBED, .subscribed = subscribed));
    executor->stream_is_full = !has_room;
}

void outbox_close(struct node *node, struct executor *executor)
{
    executor->stream = NULL;
    list_remove(&executor->sending_link);
    LIST_DRAIN (queued, &executor->outbox, struct queued_event, link) {
        if (queued->task)
            outbox_withdraw_launch(node, queued->task);
        else
            discard(executor, queued);
    }
}

void outbox_resume(struct node *node, struct executor *executor)
{
    executor->stream_is_full = false;
    list_append(&node->sending_executors, &executor->sending_link);
}

/* An executor that runs several tasks at once has no other way to learn which GPUs are whose. */
static void add_gpu_label(TaskInfo *task, const char *gpus, struct arena *arena)
{
    Labels *labels = ARENA_MSG(arena, Labels);
    for (size_t i = 0; task->labels && i < task->labels->n_labels; i++)
        PB_APPEND(arena, labels, labels, task->labels->labels[i]);
    PB_APPEND(arena, labels, labels, ARENA_MSG(arena, Label, .key = "mezzo.gpus", .value = gpus));
    task->labels = labels;
}

/* Sends the rest of the task's group in the same event, since those were queued right after it.
 * Returns whether the stream has room for more. */
static bool send_launch(struct node *node, struct executor *executor, const struct run *first)
{
    AUTO_ARENA struct arena arena = { 0 };
    TaskGroupInfo *group = MSG(TaskGroupInfo);
    TaskInfo *lone = NULL;
    for (const struct link *at = &first->queued_launch->link; at;) {
        struct queued_event *queued = CONTAINER_OF(at, struct queued_event, link);
        const struct run *run = queued->task;
        if (run != first &&
            !(run && first->launch->group && text_equal(run->launch->group, first->launch->group)))
            break;
        TaskInfo *task = arena_copy(&arena, run->launch->task, sizeof(*task));
        task->executor = executor->run->launch->executor;
        if (run->gpus)
            add_gpu_label(task, run->gpus, &arena);
        PB_APPEND(&arena, group, tasks, task);
        lone = task;
        at = at->next;
        if (run != first)
            discard(executor, queued);
    }
    executor->has_had_task = true;
    return node->io.send_event(
        executor->stream,
        first->launch->group
            ? EXECUTOR_EVENT(LAUNCH_GROUP,
                             .launch_group = MSG(ExecutorEventLaunchGroup, .task_group = group))
            : EXECUTOR_EVENT(LAUNCH, .launch = MSG(ExecutorEventLaunch, .task = lone)));
}

static void send_queued(struct node *node, struct executor *executor)
{
    LIST_DRAIN (queued, &executor->outbox, struct queued_event, link) {
        if (executor->stream_is_full)
            break;
        if (!journal_is_committed(&node->journal, queued->ticket) ||
            (queued->task && !executor_limits_ensure(node, executor)))
            return;
        bool has_room = queued->task ? send_launch(node, executor, queued->task)
                                     : node->io.send_event(executor->stream, queued->event);
        executor->stream_is_full = !has_room;
        discard(executor, queued);
    }
    list_remove(&executor->sending_link);
}

void outbox_send_all(struct node *node)
{
    LIST_EACH (executor, &node->sending_executors, struct executor, sending_link)
        send_queued(node, executor);
}
