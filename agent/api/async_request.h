/* A request that is answered on a worker's thread, from a view of the agent that was taken when it
 * came. It frees itself once it has been answered or its caller has left. */
#pragma once

#include <stdatomic.h>

#include "agent/api/context.h"
#include "agent/core/view.h"
#include "common/http/mesos_api.h"
#include "common/loop/worker.h"

struct async_request;

typedef void async_request_fn(struct async_request *async);
/* Fills in the answer to a call of the operator API, or refuses the request. */
typedef void async_response_fn(struct async_request *async, AgentResponse *response);

struct async_request {
    struct api_server *server;
    /* Only the loop may use this. It is NULL once the caller has left. */
    struct http_request *request;
    atomic_bool is_abandoned;
    struct work_item work;
    async_request_fn *answer;
    async_request_fn *deliver; /* optional: runs on the loop, in place of sending `body` */
    struct arena arena;

    struct identity caller;
    struct node_view node;
    struct api_server_readings readings;
    struct instant now;

    /* The parameters, each set only by the endpoints that have it. */
    const char *path;
    const char *container_id;
    uint64_t offset;
    uint64_t length;
    bool shows_nested;
    async_response_fn *fill;
    AgentResponseType response_type;
    enum mesos_api_format format;

    /* The answer. */
    enum http_status status;
    struct error refusal;
    const char *content_type; /* NULL for JSON */
    struct buf body;
    int file; /* -1, or a file that is closed with the request */
};

/* The caller must pass the result to async_request_submit. */
struct async_request *async_request_create(struct http_request *request);
/* Calls `answer` on that worker's thread, sends the result, and frees the request. */
void async_request_submit(struct async_request *async, enum api_worker worker,
                          async_request_fn *answer);
/* Sets the status and the text of a refusal, and returns -1. */
int async_request_refuse(struct async_request *async, enum http_status status, const char *format,
                         ...) PRINTF_LIKE(3, 4);
/* Returns whether the caller may see the run's command and sandbox. */
bool async_request_may_read(const struct async_request *async, const struct run_description *run);
/* Returns the path of the run's sandbox, in the request's arena. */
const char *async_request_sandbox(struct async_request *async, const char *run_id);
