/* Emulated agents and one framework around a real master. The agents speak the whole protocol over
 * mutual TLS, with the three statuses of a real task, but spawn and store nothing. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "tests/bench/client.h"

enum { MAX_DIALLING = 256 };

struct emulated_agent {
    struct client client;
    struct emulator *emulator;
    char hostname[sizeof("node4294967295")];
    char *id;
    struct list runs; /* oldest first */
    bool is_registered;
    struct link link; /* in emulator.undialled */
};

struct emulator {
    struct harness harness;
    struct emulated_agent *agents;
    size_t count;
    size_t slots; /* of each agent */
    struct list undialled;
    size_t dialling;
    size_t registered;
    struct map runs_by_id;
    bool tasks_end_at_once;
    bool reconnects;

    /* These belong to the framework. */
    struct client scheduler;
    FrameworkInfo *info;
    bool is_subscribed;
    uint64_t wanted; /* tasks that it has yet to launch */
    uint64_t launched;
    uint64_t started;
    uint64_t finished;
    uint64_t offers;
};

/* Returns once the framework has subscribed. No agent has dialled yet. */
void emulator_start(struct emulator *emulator, const char *directory, size_t agents, size_t slots,
                    const char *const *master_flags);
/* These act on `count` agents from `first` on. Agents dial a few hundred at a time. */
void emulator_dial(struct emulator *emulator, size_t first, size_t count);
void emulator_hang_up(struct emulator *emulator, size_t first, size_t count);
void emulator_launch(struct emulator *emulator, uint64_t tasks);
/* Connects every agent, and returns once every slot has a running task. */
void emulator_fill(struct emulator *emulator);
/* Ends one task at a time, and fills its slot again. Prints the times until each was offered. */
void emulator_report_offers(struct emulator *emulator, const char *label);
/* Dials again for every peer that is down. `reconnects` must be set. */
void emulator_redial(struct emulator *emulator);
void emulator_stop(struct emulator *emulator);
