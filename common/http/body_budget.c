/* The memory that a request may take. */
#include "common/base/units.h"
#include "common/http/internal.h"

struct budget *http_budget(struct http_server *server)
{
    return &server->budget;
}

bool http_wait_for_bulk_decoding(struct http_server *server, struct http_waiter *waiter)
{
    struct http_queue *queue = &server->queues[HTTP_BULK_DECODING];
    if (!queue->is_busy)
        return false;
    list_append(&queue->waiters, &waiter->link);
    caller_set_paused(waiter->caller, true);
    return true;
}

bool http_check_size(struct http_request *request, uint64_t size)
{
    struct error err;
    if (size > request->max_body)
        http_refuse(request, HTTP_CONTENT_TOO_LARGE, "the request's body is larger than %s%s",
                    format_size((int64_t)request->max_body).text,
                    request->route->is_public ? "" : " (--max_request_size)");
    else if (budget_check_size(size, BODIES_IN_THE_MEMORY_LIMIT, &err) < 0)
        http_refuse(request, HTTP_CONTENT_TOO_LARGE, "the request's body is refused: %s", err.text);
    else
        return true;
    return false;
}

/* By an eighth at a time: left to double, a body would take twice what is reserved for it. */
void http_grow_body(struct http_request *request, size_t length)
{
    struct buf *body = &request->body;
    size_t needed = body->length + length + 1;
    if (needed <= body->capacity)
        return;
    body->capacity = needed + needed / 8;
    body->data = xreallocarray(body->data, body->capacity, 1);
    body->data[body->length] = '\0';
}

bool http_is_within_allowance(const struct http_request *request)
{
    const struct http_connection *connection = CONNECTION_OF(request);
    return budget_is_within_allowance(&connection->reservation,
                                      connection->server->limits->max_request_size);
}

bool http_reserve(struct http_request *request, size_t size)
{
    struct http_connection *connection = CONNECTION_OF(request);
    struct http_server *server = connection->server;
    if (budget_reserve(&server->budget, &connection->reservation, request->identity.name, size,
                       server->limits->max_request_size))
        return true;
    buf_free(&request->body);
    http_refuse(request, HTTP_UNAVAILABLE,
                "too many large requests are arriving at once (--max_request_size); try again");
    return false;
}
