/* Runs and settings in memory and as stored records. */
#pragma once

#include "agent/core/internal.h"

/* Copies `launch`. */
struct run *run_create(struct node *node, const RunLaunch *launch, const char *boot_id);
/* Each status is written once and erased once, however long the queue grows. */
void run_queue_status(struct node *node, struct run *run, const TaskStatus *status);
void run_drop_statuses(struct node *node, struct run *run, size_t count); /* the oldest */
bool run_is_whole(const struct run *run); /* once every record is restored */
void run_destroy(struct node *node, struct run *run);

void run_store_launch(struct node *node, const struct run *run);
/* Its progress is written by runs_save, once however often it changed. */
void run_mark_unsaved(struct node *node, struct run *run);
void runs_save(struct node *node);
/* Everything about it that has been written is committed. */
void run_note_stored(struct run *run);
/* From the store and from memory. */
void run_erase(struct node *node, struct run *run);

/* A NULL id erases it. */
void node_store_id(struct node *node, const char *id);
void node_store_stamp(struct node *node, int64_t stamp);
void node_store_epoch(struct node *node, uint64_t epoch);
