/* A request that is answered off the loop, from a view of the agent that was taken when it came. */
#pragma once

#include <stdatomic.h>

#include "agent/api/server.h"
#include "agent/core/view.h"
#include "common/http/mesos_api.h"
#include "common/loop/worker.h"

struct inquiry;

typedef void inquiry_fn(struct inquiry *inquiry);
/* Fills in the answer to a call of the operator API, unless it refuses. */
typedef void response_fn(struct inquiry *inquiry, AgentResponse *response);

struct inquiry {
    struct web *web;
    struct http_request *request; /* for the loop alone; NULL once the caller has left */
    atomic_bool is_abandoned;
    struct work_item job;
    inquiry_fn *answer;
    inquiry_fn *deliver; /* optional: on the loop, in place of sending `body` */
    struct arena arena;

    struct identity caller;
    struct node_view node;
    struct web_readings readings;
    struct instant now;

    /* What is asked, as far as it applies. */
    const char *path;
    const char *container_id;
    uint64_t offset;
    uint64_t length;
    bool shows_nested;
    response_fn *fill;
    AgentResponseType response_type;
    enum api_format format;

    /* The answer. */
    enum http_status status;
    struct error refusal;
    const char *content_type; /* NULL for JSON */
    struct buf body;
    int file; /* or -1; closed with the inquiry */
};

/* It must then be submitted. */
struct inquiry *inquiry_create(struct http_request *request);
/* Calls `answer` on that desk's thread, sends the result, and frees the inquiry. */
void inquiry_submit(struct inquiry *inquiry, enum desk desk, inquiry_fn *answer);
/* Returns -1. */
int inquiry_refuse(struct inquiry *inquiry, enum http_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Whether the caller may see its command and its sandbox. */
bool inquiry_may_read(const struct inquiry *inquiry, const struct run_description *run);
const char *inquiry_sandbox(struct inquiry *inquiry, const char *run_id); /* its path */
