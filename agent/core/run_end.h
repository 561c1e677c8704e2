/* How a run ended: what the shim writes down and the core is told. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These numbers are stored in run files. */
enum run_ending {
    RUN_EXITED = 0,      /* `status` is a wait status */
    RUN_NOT_STARTED = 1, /* `status` is an exit code, or 0 if none fits */
    RUN_LOST = 2,        /* nobody saw how it ended */
};

/* Reported only once every process of the run is gone. */
struct run_end {
    enum run_ending ending;
    int status;
    bool killed; /* a kill had begun */
    uint64_t output_bytes;
    const char *message; /* unless it exited */
};
