/* Keeps what view.h shows and the core does not otherwise need. None of it is stored. */
#pragma once

#include "agent/core/internal.h"

void history_note_status(struct node *node, struct run *run, const TaskStatus *status);
void history_note_end(struct node *node, const struct run *run, const RunState *end);
/* Just before the run is destroyed. */
void history_note_completed(struct node *node, struct run *run);
void description_release(struct run_description *description); /* accepts NULL */
void history_free(struct node *node);
