#include "agent/core/outbox.h"

#include "agent/core/records.h"
#include "agent/core/run_resources.h"

enum { MAX_OUTBOX_BYTES = 4 * MAX_EXECUTOR_PAYLOAD, LETTER_OVERHEAD = 256 };

struct letter {
    ExecutorEvent *event; /* NULL for a LAUNCH, which is not copied because it can be large */
    struct run *task;
    size_t size;
    uint64_t ticket;
    struct link link;
};

static struct letter *post(struct node *node, struct executor *executor, struct letter letter)
{
    struct letter *posted = xmemdup(&letter, sizeof(letter));
    posted->ticket = journal_ticket(&node->journal);
    executor->outbox_bytes += posted->size;
    list_append(&executor->outbox, &posted->link);
    list_append(&node->sending_executors, &executor->sending_link);
    return posted;
}

static void discard(struct executor *executor, struct letter *letter)
{
    if (letter->task)
        letter->task->launch_letter = NULL;
    executor->outbox_bytes -= letter->size;
    list_remove(&letter->link);
    pb_free(letter->event);
    free(letter);
}

void outbox_add(struct node *node, struct executor *executor, const ExecutorEvent *event)
{
    size_t size = protobuf_c_message_get_packed_size(&event->base) + LETTER_OVERHEAD;
    if (executor->stream)
        post(node, executor, (struct letter){ .event = pb_clone(event, NULL), .size = size });
}

bool outbox_offer(struct node *node, struct executor *executor, const ExecutorEvent *event)
{
    if (!executor->stream || executor->outbox_bytes > MAX_OUTBOX_BYTES)
        return false;
    outbox_add(node, executor, event);
    return true;
}

/* Stored first: an agent that restarted and handed the task over again would run it twice. */
void outbox_add_launch(struct node *node, struct run *task)
{
    if (!task->executor->stream)
        return;
    task->started = true;
    run_mark_unsaved(node, task);
    task->launch_letter = post(node, task->executor, (struct letter){ .task = task });
}

void outbox_withdraw_launch(struct node *node, struct run *task)
{
    if (!task->launch_letter)
        return;
    discard(task->executor, task->launch_letter);
    task->started = false;
    run_mark_unsaved(node, task);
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
    executor->stream = stream;
    executor->stream_is_full =
        !node->io.send_event(stream, EXECUTOR_EVENT(SUBSCRIBED, .subscribed = subscribed));
}

void outbox_close(struct node *node, struct executor *executor)
{
    executor->stream = NULL;
    list_remove(&executor->sending_link);
    LIST_DRAIN (letter, &executor->outbox, struct letter, link) {
        if (letter->task)
            outbox_withdraw_launch(node, letter->task);
        else
            discard(executor, letter);
    }
}

void outbox_resume(struct node *node, struct executor *executor)
{
    executor->stream_is_full = false;
    list_append(&node->sending_executors, &executor->sending_link);
}

/* Takes the letters of the rest of the task's group along. They were posted with it. */
static bool send_launch(struct node *node, struct executor *executor, const struct run *first)
{
    AUTO_ARENA struct arena arena = { 0 };
    TaskGroupInfo *group = MSG(TaskGroupInfo);
    TaskInfo *lone = NULL;
    for (const struct link *at = &first->launch_letter->link; at;) {
        struct letter *letter = CONTAINER_OF(at, struct letter, link);
        const struct run *run = letter->task;
        if (run != first &&
            !(run && first->launch->group && text_equal(run->launch->group, first->launch->group)))
            break;
        TaskInfo *task = arena_copy(&arena, run->launch->task, sizeof(*task));
        task->executor = executor->run->launch->executor;
        PB_APPEND(&arena, group, tasks, task);
        lone = task;
        at = at->next;
        if (run != first)
            discard(executor, letter);
    }
    executor->has_had_task = true;
    return node->io.send_event(
        executor->stream,
        first->launch->group
            ? EXECUTOR_EVENT(LAUNCH_GROUP,
                             .launch_group = MSG(ExecutorEventLaunchGroup, .task_group = group))
            : EXECUTOR_EVENT(LAUNCH, .launch = MSG(ExecutorEventLaunch, .task = lone)));
}

static void send_letters(struct node *node, struct executor *executor)
{
    LIST_DRAIN (letter, &executor->outbox, struct letter, link) {
        if (executor->stream_is_full)
            break;
        if (!journal_is_committed(&node->journal, letter->ticket) ||
            (letter->task && !limits_are_in_force(node, executor)))
            return;
        executor->stream_is_full = letter->task
                                       ? !send_launch(node, executor, letter->task)
                                       : !node->io.send_event(executor->stream, letter->event);
        discard(executor, letter);
    }
    list_remove(&executor->sending_link);
}

void outboxes_send(struct node *node)
{
    LIST_EACH (executor, &node->sending_executors, struct executor, sending_link)
        send_letters(node, executor);
}
