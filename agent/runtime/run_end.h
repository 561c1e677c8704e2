/* The results that the shim and the launcher give the agent's core: how a run ended, and what came
 * of a probe or a resize. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These numbers are stored in run files. */
enum run_ending {
    RUN_EXITED = 0,      /* `status` is a wait status */
    RUN_NOT_STARTED = 1, /* `status` is an exit code, or 0 if none fits */
    RUN_LOST = 2,        /* nobody saw how it ended */
};

/* Why a run failed, whatever its exit status says. These numbers are stored too. */
enum run_failure {
    RUN_FAILURE_NONE = 0,
    RUN_FAILURE_MEMORY = 1,      /* it exceeded its own limit */
    RUN_FAILURE_HOST_MEMORY = 2, /* the host ran out of memory */
    RUN_FAILURE_TIME = 3,
    RUN_FAILURE_INVALID = 4, /* it did not start because of what it asked for */
    RUN_FAILURE_OUTPUT = 5,  /* output that a client was waiting for is missing */
    RUN_FAILURE_DISK = 6,    /* it has overfilled a volume, which the agent finds after the shim */
};

/* The end of a run, which is reported only once every process of the run is gone. */
struct run_end {
    enum run_ending ending;
    int status;
    bool killed; /* a kill had begun */
    uint64_t output_bytes;
    const char *message; /* if it exited: the failure's explanation, a remark, or empty */
    enum run_failure failure;
    int64_t peak_memory;
    int64_t cpu_ms;
    int64_t throttled_ms; /* by a cap on its cpus; 0 or less if that is not known */
    bool had_input;
    uint64_t input_bytes; /* how much of its input the task read */
};

enum probe_kind { PROBE_HEALTH, PROBE_CHECK, PROBE_KINDS };

/* One try of a task's health check or check. */
struct probe_result {
    bool has_answer;
    bool timed_out;      /* also set if it could not be started */
    int code;            /* a wait status, an HTTP status, or 0 for a TCP connection */
    const char *message; /* why there is no answer, or the first line of a command's output */
};

enum resize_result {
    RESIZED,
    RESIZED_PARTLY, /* more memory is in use than the new limit */
    RESIZE_FAILED,
    RESIZE_NEEDLESS, /* the run has no cgroup */
    RESIZE_REFUSED   /* it has another run's GPU open, and so may take no task with GPUs */
};
