/* What makes a task group invalid, beyond what makes any task so. */
#pragma once

#include "master/core/calls/validate.h"

int check_group_member(const struct candidate *candidate, struct error *err);
/* The group as a whole, and its executor. */
int check_group(const struct candidate *members, size_t count, struct error *err);
