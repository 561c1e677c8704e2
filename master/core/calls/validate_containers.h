/* Refuses a task's or an executor's ContainerInfo if it is invalid on every agent. Each agent
 * decides about what an operator can allow on some. */
#pragma once

#include "master/core/calls/validate.h"

/* Fails if the ContainerInfo is malformed. */
int validate_container_form(const struct proposed_task *proposed, struct error *err);
/* Fails if Mezzo cannot provide what it asks for. Running the task without that would fail later,
 * and more obscurely. */
int validate_container_use(const struct proposed_task *proposed, struct error *err);
