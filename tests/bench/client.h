/* One end of a mutual TLS connection to a master, for the benchmarks' emulated peers. Unlike a
 * master_connection it shares its TLS context, so that one process can hold thousands. Any failure
 * exits the program, unless `on_down` handles it. */
#pragma once

#include "common/net/frames.h"
#include "common/net/tls.h"

/* A real master, and the means to be anyone to it. */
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

/* Runs the event loop until the condition holds. Exits the program after some minutes without that.
 */
#define HARNESS_AWAIT(harness, condition)              \
    for (double since_ = seconds_now(); !(condition);) \
    harness_run_once(harness, since_, #condition)
void harness_run_once(struct harness *harness, double since, const char *what);

struct client;

struct client_handlers {
    void (*on_up)(struct client *client);
    void (*on_frame)(struct client *client, const Frame *frame);
    void (*on_down)(struct client *client); /* NULL if that is fatal */
};

struct client {
    struct harness *harness;
    const struct client_handlers *handlers;
    X509 *certificate;
    struct stream *stream; /* NULL while it is down */
};

void client_init(struct client *client, struct harness *harness, enum identity_kind kind,
                 const char *name, const struct client_handlers *handlers);
void client_dial(struct client *client);
void client_send(struct client *client, const Frame *frame);
void client_close(struct client *client);
void client_free(struct client *client);
