/* Holds the rules for a task group, beyond those for any task. */
#pragma once

#include "master/core/calls/validate.h"

int validate_group_member(const struct proposed_task *proposed, struct error *err);
/* Checks the group as a whole, and its executor. */
int validate_group(const struct proposed_task *members, size_t count, struct error *err);
