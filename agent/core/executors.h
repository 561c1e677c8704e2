/* The life of a custom executor, and of its tasks for as long as the agent speaks for them. */
#pragma once

#include "agent/core/internal.h"

/* For a new or a restored run, after its executor's: links it up, if it is or is in an executor.
 * A task whose executor is gone is dropped. */
void executors_take(struct node *node, struct run *run);
/* Call before `end` becomes the run's state. The end of an executor is that of its tasks. */
void executors_release(struct node *node, struct run *run, const RunState *end);
/* For a core that is being destroyed. */
void executors_forget(struct node *node);

struct executor *executors_find(const struct node *node, const char *framework_id, const char *id);
bool run_is_live_executor(const struct run *run); /* a custom one, rather than a task in it */
bool executor_has_subscribed(const struct executor *executor); /* at any time */
int64_t executor_grace_ms(const struct node *node, const ExecutorInfo *info);

/* Its process runs, or its stream has ended: from now it has a limited time to subscribe. */
void executor_await(struct node *node, struct executor *executor);
void executor_subscribe(struct node *node, struct executor *executor, void *stream);
/* Its run has a kill cause: SHUTDOWN, the grace period, and then SIGKILL. May be repeated. */
void executor_enforce_kill(struct node *node, struct executor *executor);
/* The task has a kill cause, and has been handed over. */
void executor_pass_on_kill(struct node *node, const struct run *task);
void executor_pass_on_message(struct node *node, const RunMessage *message);
