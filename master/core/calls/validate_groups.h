/* Holds the rules for a task group, beyond those for any task. */
#pragma once

#include "master/core/calls/validate.h"

int check_group_member(const struct candidate *candidate, struct error *err);
/* Checks the group as a whole, and its executor. */
int check_group(const struct candidate *members, size_t count, struct error *err);
