/* What makes a task's or an executor's ContainerInfo invalid on every agent. What an operator can
 * allow on some is for the agent to judge. */
#pragma once

#include "master/core/calls/validate.h"

int check_container_form(const struct candidate *candidate, struct error *err);
/* Running a task without something that it asked for would fail later, and more obscurely. */
int check_container_use(const struct candidate *candidate, struct error *err);
