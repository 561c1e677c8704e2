/* What every Java driver has: a state, a thread for the network, and a thread that makes the
 * callbacks one at a time, in the order of its inbox. Callbacks may block for long, and call the
 * driver; no lock is held across one. */
#pragma once

#include <pthread.h>

#include "common/base/list.h"
#include "tools/libmesos/java.h"

/* The numbers of Protos.Status. */
enum driver_state { DRIVER_NOT_STARTED = 1, DRIVER_RUNNING, DRIVER_ABORTED, DRIVER_STOPPED };

enum inbox_kind {
    INBOX_EVENT,
    INBOX_CONNECTED,
    INBOX_DISCONNECTED,
    INBOX_ERROR,
    INBOX_KILL_SENT, /* the framework is killing the task whose TaskID is the item's `event` */
};

struct inbox_item {
    enum inbox_kind kind;
    void *event; /* a message of the driver's own kind */
    char *text;  /* of an error, which is delivered even though it aborts the driver */
    struct link link;
};

struct bridge;

struct bridge_hooks {
    void (*run_network)(struct bridge *bridge);
    /* An exception that is left pending aborts the driver. */
    void (*call_back)(struct bridge *bridge, JNIEnv *env, jobject driver,
                      const struct inbox_item *item);
    void (*on_abort)(struct bridge *bridge); /* called from any thread; may be NULL */
};

struct bridge {
    const struct bridge_hooks *hooks;
    jweak driver; /* weak, or it could never be collected */
    bool has_threads;
    pthread_t network_thread;
    pthread_t callback_thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum driver_state state;
    struct list inbox;
    unsigned undelivered_errors;
    bool network_is_done;
    bool is_closing;
};

void bridge_init(struct bridge *bridge, const struct bridge_hooks *hooks, JNIEnv *env,
                 jobject driver);
/* Waits for both threads. The caller must have told the network thread to end. */
void bridge_free(struct bridge *bridge, JNIEnv *env);

/* These return the state, as the methods of the same names do. */
enum driver_state bridge_start(struct bridge *bridge);
enum driver_state bridge_state(struct bridge *bridge);
enum driver_state bridge_abort(struct bridge *bridge);
enum driver_state bridge_join(struct bridge *bridge);
/* Returns the earlier state. The caller then tells the network thread to end, and waits for it. */
enum driver_state bridge_stop(struct bridge *bridge);
/* Waits for the network thread, for a few seconds at most. The JVM may exit as soon as `stop` or
 * `join` returns. */
void bridge_await_network(struct bridge *bridge);

/* These two add to the inbox, from any thread. `event` is copied, and may be NULL. */
void bridge_post(struct bridge *bridge, enum inbox_kind kind, const void *event);
void bridge_post_error(struct bridge *bridge, const char *text);
