/* What the HTTP server's files share: server.c reads requests, routes.c finds their handlers,
 * body_budget.c limits their memory, and response.c answers them. */
#pragma once

#include "common/http/server.h"
#include "common/loop/worker.h"

/* Sessions that wait for one worker. It gets one work item at a time, and the next in a later turn
 * of the loop. By then the memory of the last result has been accounted for or freed. */
struct http_queue {
    struct worker *worker;
    struct list sessions;
    bool is_busy; /* the worker has the first of those sessions */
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
    struct list deferred_sessions; /* whose authentication is not decided yet */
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

/* The HTTP server's state for one connection. */
struct http_session {
    struct http_request request;
    struct http_server *server;
    struct connection *connection; /* NULL once closed */
    struct http_client client;
    struct http_reader *reader;
    /* This times a request that is slow to arrive and, once the connection is closed, frees the
     * session. */
    struct event *timer;
    struct link link;
    struct link deferred_link;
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
    void (*run)(void *state); /* set while the work is under way */
    void (*done)(void *state);
    void *work_state;
};

#define SESSION_OF(request_) CONTAINER_OF(request_, struct http_session, request)

void http_close(struct http_session *session);
/* Makes room for `length` more bytes. */
void http_grow_body(struct http_request *request, size_t length);
/* Returns NULL if it has refused the request. */
const struct http_route *http_find_route(struct http_request *request,
                                         const struct http_service *service);
