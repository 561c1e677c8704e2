/* The master's process: it drives the real core as master/api does. */
#pragma once

#include "master/core/master.h"
#include "tests/sim/disk.h"
#include "tests/sim/network.h"

struct leader {
    struct world *world;
    struct master *core; /* NULL while it is down */
    struct disk disk;
    struct disk backup;
    bool is_restored;    /* as `masterctl restore` marks it, until the first commit */
    bool has_lost_state; /* at any time in this run */
    struct list sockets;
    struct timer timer;             /* to settle, or to restart */
    struct blacklist_policy policy; /* takes effect at the next start */
    int64_t ping_ms;                /* takes effect at the next start */
    int64_t removal_interval_ms;    /* takes effect at the next start */
    int64_t history_size;
    int64_t paused_until_ms;
    int64_t skew_ms; /* of its wall clock */
    /* `unchecked` says that the master has sent more than pings and heartbeats since the invariants
     * were checked. `checked_batch` is the last batch that had ended then. */
    bool unchecked;
    uint64_t checked_batch;

    /* takeover.c owns these. With an epoch, each start is that of a new leader. */
    uint64_t epoch;
    struct timer lease_expiry;
    struct predecessor {
        struct master *core; /* NULL if none lingers */
        struct list sockets;
        int64_t lease_ends_ms;
        struct timer end;
        bool is_executing;
    } predecessor;

    /* Two operators that reach the core directly. Lists have a peer of their own, since they would
     * otherwise wait behind the answer to a change. */
    struct peer *inspector_peer;
    struct peer *operator_peer;
    struct arena *answer_arena;
    const Listing *answer;
    const ClusterStatus *status;
};

void leader_create(struct world *world);
void leader_destroy(struct leader *leader);

struct instant leader_now(const struct world *world);
bool leader_is_awake(const struct leader *leader);
void leader_accept(struct leader *leader, struct socket *client, const struct identity *identity);
const Listing *leader_list(struct leader *leader, ListRequestKind kind, bool current_only,
                           struct arena *arena);
/* Sends a request as the operator, and does not wait for the answer. */
void leader_request(struct leader *leader, const Frame *frame);

void leader_crash(struct leader *leader, int64_t down_ms);
void leader_back_up(struct leader *leader);

enum database_loss { DELETED, COPIED_BACK, RESTORED, DATABASE_LOSSES };

/* Crashes the master, and leaves it an empty database or the last backup. */
void leader_lose_database(struct leader *leader, enum database_loss loss, int64_t down_ms);
/* Returns the warnings that `masterctl status` would print, one to a line. */
const char *leader_warnings(struct leader *leader);
/* Pauses the master, as SIGSTOP does. */
void leader_pause(struct leader *leader, int64_t pause_ms);
