/* What each run may use: its GPUs, and limits that follow an executor's tasks. */
#pragma once

#include "agent/core/internal.h"
#include "common/base/units.h"

#define AUTO_LIMITS AUTO(limits_free)

enum { SHRINK_DELAY_MS = SECOND_MS };

/* For a new run. Returns false if too few are free. */
bool limits_assign_gpus(const struct node *node, struct run *run);
struct limits limits_of(const struct run *run);
/* The cpus and memory of that run alone. */
void limits_add_amounts(struct limits *limits, const struct run *run);
void limits_free(struct limits *limits);

/* Whether the executor's limits cover its tasks. If not, they are on their way. */
bool limits_are_in_force(struct node *node, struct executor *executor);
/* Not at once, since the next task usually follows. */
void limits_shrink_soon(struct node *node, struct executor *executor);
/* They are no longer known to be in force. */
void limits_forget(struct node *node, struct executor *executor);
void limits_note_resized(struct node *node, struct run *host, enum resize_result result,
                         const char *problem);

/* What its sandbox may hold, or 0 for any amount. A pod's holds its group's shared volumes. */
int64_t limits_disk(const struct run *run);
void limits_enforce_disk(struct node *node, struct run *run, int64_t used);
