/* Keeps what view.h shows and the core does not otherwise need: counts, past statuses, and a
 * bounded number of completed runs. None of it is stored. */
#pragma once

#include "agent/core/internal.h"

void history_note_status(struct node *node, struct run *run, const TaskStatus *status);
void history_note_end(struct node *node, const struct run *run, const RunState *end);
void history_note_invalid_update(struct node *node);
void history_note_framework_message(struct node *node, bool was_passed_on);
/* Remembers a run whose end has been acknowledged. Call it just before the run is destroyed. */
void history_note_completed(struct node *node, struct run *run);
/* Gives up one reference. Accepts NULL. */
void history_release_description(struct run_description *description);
void history_free(struct node *node);
