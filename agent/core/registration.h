/* The core's standing with the master: registering, obeying its frames, reporting health, and
 * leaving. node.h declares the inputs. */
#pragma once

#include "agent/core/internal.h"

/* For an agent that is shutting down: it leaves once the end of every run is stored. */
void master_link_leave_if_drained(struct node *node);
