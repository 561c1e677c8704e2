/* The shim's child, from the fork until it has become the task. */
#pragma once

#include <sys/types.h>

#include "agent/shim/packet.h"
#include "common/base/error.h"

/* Written to `report_fd` if any step fails. A successful exec just closes it. */
struct setup_failure {
    int exit_code; /* as a shell would give it, or 0 */
    struct error error;
};

_Noreturn void task_become(const struct packet *start, pid_t shim, int run_fd, int report_fd);
