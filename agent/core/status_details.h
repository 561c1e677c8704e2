/* What a task's statuses say of its container. */
#pragma once

#include "agent/core/internal.h"

/* The network's name and the mapped ports, if it has any of its own. */
void containers_describe_network(const struct run *run, NetworkInfo *network, struct arena *arena);
/* As Mesos does for a DOCKER container: `data` in the form that `docker inspect` prints. */
void containers_add_inspection(const struct run *run, TaskStatus *status, struct arena *arena);
