/* The agent's model, shared by the files of the core and by nothing else. */
#pragma once

#include "agent/core/node.h"
#include "common/base/list.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"

struct run {
    RunLaunch *launch;
    char *boot_id; /* when it was received */
    struct link link;

    /* Its progress, which is stored. */
    RunState *latest;
    bool started;
    char *kill_cause;
    int64_t kill_grace_ms;
    uint32_t acknowledged;
    TaskStatus **statuses; /* not yet acknowledged, oldest first */
    size_t status_count;
    struct link unsaved_link;

    /* Nothing is done or said on the strength of a write until it is committed. */
    uint64_t ticket;
    struct link waiting_link;
    TaskState stored_state;
    uint32_t stored_sequence;

    uint32_t pid;
    bool never_supervised; /* by this or any earlier life of the agent */
    bool supervised;       /* by this one */

    /* What this connection has carried. */
    uint32_t sent_sequence;
    bool sent_end;
    struct timer resend;
    int64_t resend_ms;
};

enum node_phase { NODE_WORKING, NODE_DRAINING, NODE_LEAVING, NODE_GONE };

struct node {
    struct node_io io;
    AgentInfo *info;
    char *boot_id;
    char *id;
    char *stored_hostname;
    char *ip;
    char *store_trouble;
    bool registered;
    enum node_phase phase;
    struct timers timers;
    struct journal journal;

    struct map runs_by_id;
    struct list runs;
    struct list unsaved_runs;
    struct list waiting_runs; /* for a commit, in the order of their tickets */
};
