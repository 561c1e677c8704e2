/* One end of a mutual TLS connection to a master, for the benchmarks' emulated peers. Unlike a master_connection it shares its TLS context, so that one process can hold thousands. Any failure exits the program, unless `on_down` handles it. */
#pragma once

#include "common/net/frames.h"
#include "common/net/tls.h"

/* A real master, and the means to be anyone to it. */
struct rig {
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
void rig_start(struct rig *rig, const char *parent_directory, const char *const *flags);
/* Kills the master with SIGKILL and starts it again, without waiting for it to be ready. */
void rig_restart(struct rig *rig);
void rig_stop(struct rig *rig);

/* Runs the event loop until the condition holds. Exits the program after some minutes without that. */
#define RIG_AWAIT(rig, condition)                      \
    for (double since_ = seconds_now(); !(condition);) \
    rig_turn(rig, since_, #condition)
void rig_turn(struct rig *rig, double since, const char *what);

struct wire;

struct wire_handlers {
    void (*on_up)(struct wire *wire);
    void (*on_frame)(struct wire *wire, const Frame *frame);
    void (*on_down)(struct wire *wire); /* NULL if that is fatal */
};

struct wire {
    struct rig *rig;
    const struct wire_handlers *handlers;
    X509 *certificate;
    struct stream *stream; /* NULL while it is down */
};

void wire_init(struct wire *wire, struct rig *rig, enum identity_kind kind, const char *name,
               const struct wire_handlers *handlers);
void wire_dial(struct wire *wire);
void wire_send(struct wire *wire, const Frame *frame);
void wire_hang_up(struct wire *wire);
void wire_free(struct wire *wire);
