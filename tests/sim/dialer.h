/* The calling side of a connection to the master, as common/client/master_connection.c has it: it
 * dials until it gets through, and starts over when the connection ends or falls silent. */
#pragma once

#include "common/model/identity.h"
#include "tests/sim/network.h"

struct dialer_handlers {
    void (*on_up)(void *owner);
    void (*on_frame)(void *owner, const Frame *frame);
    void (*on_down)(void *owner);
};

struct dialer {
    struct world *world;
    struct identity identity;
    const struct dialer_handlers *handlers;
    void *owner;
    int64_t silence_ms;

    struct socket *socket; /* NULL while it is down */
    struct timer timer;    /* the back-off while down, the silence timeout while up */
    int64_t cut_off_until_ms;
    int64_t paused_until_ms; /* its process is stopped */
};

void dialer_start(struct dialer *dialer);
/* Closes the connection and stops dialling, without calling a handler. */
void dialer_stop(struct dialer *dialer);
void dialer_send(struct dialer *dialer, const Frame *frame);
/* Breaks the connection, as socket_break does, and lets no new one through for `outage_ms`. */
void dialer_cut_off(struct dialer *dialer, int64_t outage_ms, int64_t notice_ms,
                    int64_t master_notice_ms);
/* Blocks the connection in one direction. TCP delivers what was held up once the outage is over. */
void dialer_block(struct dialer *dialer, bool to_master, int64_t outage_ms);
