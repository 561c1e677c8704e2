/* The protocol between mezzo-container and mezzo-init, over a socket mounted in the container.
 *
 * mezzo-init is sent descriptors, with one byte; and then the "start" packet, with the
 * command completed. It answers once when it has executed that or failed to, and once at its end.
 * It is the user's process, so nothing that it says is trusted further than the task would be. */
#pragma once

#include "common/base/error.h"

#define INIT_PROGRAM "/.mezzo/init"
#define INIT_SOCKET "/.mezzo/socket"

/* They are the task's two outputs, its input if it has any, and its user namespace if it has one.
 */
enum { INIT_MAX_DESCRIPTORS = 4 };

/* mezzo-init's answer, which is sent as it lies in memory. A running mezzo-container of an earlier
 * release may read it, so its layout must stay. */
struct init_event {
    int has_failed;
    int status; /* first an exit code or 0, if it has failed; at the end a wait status */
    int64_t peak_memory;
    int64_t cpu_ms;
    struct error failure;
};
