/* Mesos's store of versioned variables, in ZooKeeper. Each variable is one znode beneath the
 * store's own, and holds a StateEntry. The store has a thread that carries out operations one at a
 * time, in order, and waits out any outage. Every function may be called from any thread. */
#pragma once

#include "common/codec/pb.h"

struct state_store;

struct state_settings {
    const char *servers; /* HOST:PORT[,HOST:PORT...][/ROOT] */
    const char *znode;
    const char *credentials; /* "USER:PASSWORD", or NULL */
    int64_t session_timeout_ms;
};

struct state_store *state_store_create(const struct state_settings *settings, struct error *err);
/* Completes the operations that are left, or fails them if ZooKeeper is away. Accepts NULL. */
void state_store_destroy(struct state_store *store);

enum state_verb { STATE_FETCH, STATE_STORE, STATE_EXPUNGE, STATE_NAMES };
enum state_outcome { STATE_PENDING, STATE_DONE, STATE_FAILED, STATE_CANCELLED };

struct state_result {
    StateEntry *entry; /* what was fetched or stored; NULL if a store was stale */
    bool is_expunged;
    void **names; /* strings, sorted */
    size_t name_count;
    const char *error; /* of STATE_FAILED */
};

/* An operation may outlive its store. */
struct state_op;

/* Copies `entry`. A fetch reads only its name, and STATE_NAMES takes NULL. */
struct state_op *state_op_start(struct state_store *store, enum state_verb verb,
                                const StateEntry *entry);
/* Gives up the caller's reference. A pending operation is still carried out. Accepts NULL. */
void state_op_release(struct state_op *op);
/* Returns false if the operation has ended, or has sent a change that may yet take effect. */
bool state_op_cancel(struct state_op *op);
/* Returns the outcome, after waiting at most that long for one. */
enum state_outcome state_op_wait(struct state_op *op, int64_t timeout_ms);
/* The result belongs to `op`, and may be read once it is no longer pending. */
const struct state_result *state_op_result(const struct state_op *op);
