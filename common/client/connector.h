/* Gets a connected socket to one master: looks its name up on a worker thread, and tries each
 * address in turn. A connector makes one attempt at a time. */
#pragma once

#include "common/loop/loop.h"

enum { DIAL_TIMEOUT_MS = 10 * SECOND_MS };

struct target {
    const char *socket_path; /* if NULL, `host` and `port` are used */
    const char *host;
    uint16_t port;
    const char *name;       /* see tls_check_master */
    bool is_one_of_several; /* so it is not worth a long wait */
};

struct connector;

/* The handler takes over `fd`. If that is -1, `error` says why. The handler must not destroy the
 * connector. */
typedef void connector_fn(void *context, int fd, const char *error);

struct connector *connector_create(struct event_base *base, connector_fn *on_done, void *context);
void connector_destroy(struct connector *connector); /* accepts NULL */
/* Begins an attempt, in place of any that is under way. The handler may be called before this
 * returns. */
void connector_start(struct connector *connector, const struct target *target);
void connector_stop(struct connector *connector);
