/* A second agent, on a copy of a host's database and key. It runs the real core on that host, so
 * whatever it started, watched or killed would be the first agent's. It must do none of that. */
#pragma once

#include "tests/sim/host.h"

#define CLONE_IP "10.0.0.99"

struct clone {
    struct host *host;
    struct node *core; /* NULL once it has exited */
    struct socket *socket;
    const char *refusal; /* the message of the master's latest refusal, or NULL */
};

/* Starts the copy, which exits when its connection ends. The master must be up, and no other copy
 * may be running. */
void clone_start(struct host *host);
void clone_stop(struct clone *clone);
