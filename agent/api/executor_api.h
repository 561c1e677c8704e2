/* The Mesos v1 executor API. Only processes on this host may use it, and only as the user that
 * their executor runs as. */
#pragma once

#include "agent/core/node.h"
#include "common/http/server.h"

struct executor_api;

struct executor_api_owner {
    void *context;
    /* The core, for an input. */
    struct node *(*feed)(void *context);
    /* Whether the master is too far behind to be sent yet another message. */
    bool (*is_congested)(void *context);
};

struct executor_api *executor_api_create(struct executor_api_owner owner);
void executor_api_destroy(struct executor_api *api); /* after the gate; accepts NULL */
void executor_api_post(struct http_request *request);
/* Call after node_committed. */
void executor_api_committed(struct executor_api *api);

/* For `struct node_io`. */
bool executor_api_send_event(void *argument, const ExecutorEvent *event);
void executor_api_end_stream(void *argument);
