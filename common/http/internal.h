/* Shared by http.c, which reads requests, http_routes.c and http_answers.c. */
#pragma once

#include "common/http/server.h"
#include "common/loop/worker.h"

/* The worker gets one job at a time, and the next in a later turn of the loop. By then the memory
 * of the last result has been accounted for or freed. */
struct http_queue {
    struct worker *worker;
    struct list sessions;
    bool is_busy; /* with the first of those */
    struct event *next_turn;
    struct list waiters;
};

struct http_server {
    struct event_base *base;
    const struct listener_limits *limits;
    const struct http_service *service;
    void *context;
    struct http_queue queues[HTTP_WORK_KINDS];
    struct list sessions;
    struct memory_budget budget;
};

enum http_state {
    HTTP_IDLE,
    HTTP_IN_HEAD,
    HTTP_IN_BODY,
    HTTP_HANDLING,
    HTTP_ANSWERED,
    HTTP_STREAMING
};

struct http_session {
    struct http_request request;
    struct http_server *server;
    struct caller *connection; /* NULL once closed */
    struct http_client client;
    struct http_reader *reader;
    struct event *timer; /* for a request that is slow to arrive; once closed, to free this */
    struct link link;
    bool admitted;

    enum http_state state;
    size_t timed_bytes; /* of the body, when the timer was last started */
    struct budget_charge charge;
    struct buf headers; /* for the answer */
    const struct http_watcher *watcher;
    void *watcher_context;

    struct work_item work;
    struct http_queue *queue;
    struct link queue_link;
    void (*run)(void *state); /* set while the job is under way */
    void (*done)(void *state);
    void *work_state;
};

#define SESSION_OF(request_) CONTAINER_OF(request_, struct http_session, request)

void http_close(struct http_session *session);
/* Makes room for `length` more. */
void http_grow_body(struct http_request *request, size_t length);
/* NULL if it has refused the request. */
const struct http_route *http_find_route(struct http_request *request,
                                         const struct http_service *service);
