/* The shim's child, from the fork until it has become the task. */
#pragma once

#include <sys/types.h>

#include "agent/shim/packet.h"

/* See report.h for what is written to `report_fd`. */
_Noreturn void task_become(const struct packet *start, pid_t shim, int run_fd, int report_fd);
