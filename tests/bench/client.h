/* One end of a mutual TLS connection to a master, for the benchmarks' emulated peers. Unlike a
 * master_connection it shares its TLS context, so that one process can hold thousands. Any failure
 * exits the program, unless `on_down` handles it. */
#pragma once

#include "common/net/frames.h"
#include "tests/bench/harness.h"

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
