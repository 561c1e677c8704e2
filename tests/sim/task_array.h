/* A framework that wants a given number of tasks to succeed. It is as greedy and forgetful as a
 * real one can be: it fills every offer in the order given, and retries wherever it can. The
 * world's arena owns it. */
#pragma once

#include "tests/sim/host.h"
#include "tests/sim/scheduler.h"

#define SLOT "cpus:1;mem:1024"

enum { ENDLESS = INT32_MAX };

struct task_array {
    size_t wanted;
    int64_t duration_ms; /* of each; or, with `varies`, on average */
    bool varies;
    int64_t failing_percent; /* of its tasks, on any host */
    bool in_executors;
    enum flaw first_host_flaw; /* given to whichever host it is offered first */
    double refuse_s;           /* the filter on resources that it cannot use */

    struct scheduler *scheduler;
    size_t running;
    size_t succeeded;
    size_t failed;
    int64_t finished_ms; /* the latest success */
};

/* Starts the framework, as a new user. */
struct task_array *task_array_start(struct world *world, struct task_array settings);
void task_array_note_end(struct task_array *array, const struct sim_task *task);
