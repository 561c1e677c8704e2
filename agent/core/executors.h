/* The life of a custom executor, and of its tasks while the agent reports for them: before they
 * reach the executor, and after it has ended. This module creates and frees each `struct executor`.
 */
#pragma once

#include "agent/core/internal.h"

/* Links up a new or a restored run that is an executor or runs in one. Call it for an executor
 * before its tasks. A task whose executor is gone is dropped. */
void executors_take(struct node *node, struct run *run);
/* Call this for any run before `end` becomes its state. The end of an executor ends its tasks. */
void executors_release(struct node *node, struct run *run, const RunState *end);
/* Frees every executor without ending anything, for a core that is being destroyed. */
void executors_forget(struct node *node);

struct executor *executors_find(const struct node *node, const char *framework_id, const char *id);
int64_t executor_grace_ms(const struct node *node, const ExecutorInfo *info);

/* Starts the time within which it must subscribe. Call it when its process has started, and when
 * its stream has ended. */
void executor_await(struct node *node, struct executor *executor);
void executor_subscribe(struct node *node, struct executor *executor, void *stream);
/* For an executor whose run has a kill cause: sends SHUTDOWN, waits for the grace period, and then
 * has it killed. The call may be repeated. */
void executor_enforce_kill(struct node *node, struct executor *executor);
/* Sends KILL for a task that has a kill cause and has been handed over. */
void executor_pass_on_kill(struct node *node, const struct run *task);
void executor_pass_on_message(struct node *node, const RunMessage *message);
/* If the resize has failed, this fails the tasks that were waiting for it. */
void executor_take_resize_result(struct node *node, struct run *executor_run,
                                 enum resize_result result, const char *problem);
