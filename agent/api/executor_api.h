/* The Mesos v1 executor API. Only processes on this host may use it, and only as the user that
 * their executor runs as. */
#pragma once

#include "agent/core/node.h"
#include "common/http/server.h"

struct executor_api;

struct executor_api_owner {
    void *context;
    /* Returns the core for an input, and has it settled afterwards. */
    struct node *(*feed)(void *context);
    /* Returns whether the master is too far behind to be sent yet another message. */
    bool (*is_congested)(void *context);
};

struct executor_api *executor_api_create(struct executor_api_owner owner);
/* Destroy the listener first. Accepts NULL. */
void executor_api_destroy(struct executor_api *api);
void executor_api_post(struct http_request *request);
/* Answers the updates that are now stored. Call it after node_committed. */
void executor_api_committed(struct executor_api *api);

/* These are `send_event` and `end_stream` of `struct node_io`. */
bool executor_api_send_event(void *argument, const ExecutorEvent *event);
void executor_api_end_stream(void *argument);
