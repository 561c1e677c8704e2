/* Keeps a standby's replica up to date with what the leader writes to ZooKeeper. It borrows the
 * replica, and accepts only records and heads that a master has sealed. */
#pragma once

#include "master/failover/replica.h"

enum follower_state {
    FOLLOWER_UNSURE,   /* it has yet to read the head */
    FOLLOWER_NO_STATE, /* ZooKeeper has no state */
    FOLLOWER_REFUSED,  /* see follower_error */
    FOLLOWER_BEHIND,
    FOLLOWER_CURRENT
};

struct follower;

/* `on_change` is called after each read of the head. Destroy the follower after the replica is
 * closed. */
struct follower *follower_create(struct replica *replica, void (*on_change)(void *context),
                                 void *context);
void follower_destroy(struct follower *follower); /* accepts NULL */

/* Call this at each connection, and after leading. */
void follower_start(struct follower *follower);
void follower_look_again(struct follower *follower);
/* Call this only while the follower is current. */
void follower_stop(struct follower *follower);

enum follower_state follower_state(const struct follower *follower);
const char *follower_error(const struct follower *follower); /* completes "The master ..." */
