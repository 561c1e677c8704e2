/* Runs a real master for a benchmark, and holds its CA so that the benchmark can connect as anyone.
 * The harness owns the process, its directory and the event loop. Any failure exits the program. */
#pragma once

#include "common/loop/loop.h"
#include "common/net/tls.h"
#include "tests/bench/measure.h"

struct harness {
    struct event_base *base;
    char *directory;
    const char *const *flags;
    pid_t master;
    uint16_t port;
    struct credential ca;
    EVP_PKEY *key;
    SSL_CTX *tls;
};

/* `flags` are the master's, and end with NULL. Its log goes to a file in the directory. */
void harness_start(struct harness *harness, const char *parent_directory, const char *const *flags);
/* Kills the master with SIGKILL and starts it again, without waiting for it to be ready. */
void harness_restart(struct harness *harness);
void harness_stop(struct harness *harness);

/* Runs the event loop until the condition holds. Exits the program after some minutes. */
#define HARNESS_AWAIT(harness, condition)              \
    for (double since_ = seconds_now(); !(condition);) \
    harness_run_once(harness, since_, #condition)
void harness_run_once(struct harness *harness, double since, const char *what);
