/* Between mezzo-container and mezzo-init, over a socket that is mounted in the container.
 *
 * mezzo-init is sent the task's two outputs, with one byte; and then the "start" packet, with the
 * command completed. It answers once when it has executed that or failed to, and once at its end.
 * It is the user's process, so nothing that it says is trusted further than the task would be. */
#pragma once

#include "common/base/error.h"

#define INIT_PROGRAM "/.mezzo/init"
#define INIT_SOCKET "/.mezzo/socket"

struct init_event {
    int has_failed;
    int status; /* of a failure, an exit code or 0; of the end, a wait status */
    int64_t peak_memory;
    int64_t cpu_ms;
    struct error failure;
};
