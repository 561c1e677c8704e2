/* Emulated agents and one framework around a real master. The agents speak the whole protocol over
 * mutual TLS, with the three statuses of a real task, but spawn and store nothing. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "tests/bench/client.h"

enum { MAX_DIALLING = 256 };

struct drone {
    struct wire wire;
    struct swarm *swarm;
    char hostname[sizeof("node4294967295")];
    char *id;
    struct list runs; /* oldest first */
    bool is_registered;
    struct link link; /* in emulator.undialled */
};

struct swarm {
    struct rig rig;
    struct drone *drones;
    size_t count;
    size_t slots; /* of each agent */
    struct list undialled;
    size_t dialling;
    size_t registered;
    struct map runs_by_id;
    bool tasks_end_at_once;
    bool reconnects;

    /* These belong to the framework. */
    struct wire scheduler;
    FrameworkInfo *info;
    bool is_subscribed;
    uint64_t wanted; /* tasks that it has yet to launch */
    uint64_t launched;
    uint64_t started;
    uint64_t finished;
    uint64_t offers;
};

/* Returns once the framework has subscribed. No agent has dialled yet. */
void swarm_start(struct swarm *swarm, const char *directory, size_t agents, size_t slots,
                 const char *const *master_flags);
/* These act on `count` agents from `first` on. Agents dial a few hundred at a time. */
void swarm_dial(struct swarm *swarm, size_t first, size_t count);
void swarm_hang_up(struct swarm *swarm, size_t first, size_t count);
void swarm_launch(struct swarm *swarm, uint64_t tasks);
/* Connects every agent, and returns once every slot has a running task. */
void swarm_fill(struct swarm *swarm);
/* Ends one task at a time, and fills its slot again. Prints the times until each was offered. */
void swarm_report_offers(struct swarm *swarm, const char *label);
/* Dials again for every peer that is down. `reconnects` must be set. */
void swarm_redial(struct swarm *swarm);
void swarm_stop(struct swarm *swarm);
