/* Owns the runs and the agent's settings, in memory and as stored records. Writes go to the open
 * batch of the journal, and are not durable until that is committed. */
#pragma once

#include "agent/core/internal.h"

int records_restore(struct node *node, const AgentRecord *record, struct error *err);
/* Returns false if a restored run lacks its state or some of its statuses. */
bool records_run_is_whole(const struct run *run);

/* Copies `launch`, and stores nothing yet. */
struct run *records_create_run(struct node *node, const RunLaunch *launch, const char *boot_id);
void records_store_launch(struct node *node, const struct run *run);
/* Frees the run and leaves its records. Its checks must be stopped, and its executor unlinked. */
void records_destroy_run(struct node *node, struct run *run);
/* Erases the run's records and its spool, and destroys it. */
void records_erase_run(struct node *node, struct run *run);

/* Each status is written once and erased once, however long the queue grows. */
void records_queue_status(struct node *node, struct run *run, const TaskStatus *status);
/* Erases the oldest `count` statuses, and counts them as acknowledged. */
void records_drop_statuses(struct node *node, struct run *run, size_t count);
/* Erases all the queued statuses, and leaves a gap of `skipped` sequence numbers after them. */
void records_skip_statuses(struct node *node, struct run *run, uint32_t skipped);

/* Has records_save_runs write the run's progress, once however often it has changed. */
void records_mark_unsaved(struct node *node, struct run *run);
void records_set_started(struct node *node, struct run *run, bool started);
void records_save_runs(struct node *node);

/* Stores the agent's id with its hostname. A NULL id erases both. */
void records_store_id(struct node *node, const char *id);
void records_store_stamp(struct node *node, int64_t stamp);
void records_store_epoch(struct node *node, uint64_t epoch);
