/* Limits the memory that a request's body may take, and charges it to the server's budget. */
#include "common/base/units.h"
#include "common/http/internal.h"

struct memory_budget *http_budget(struct http_server *server)
{
    return &server->budget;
}

bool http_wait_for_bulk_decoding(struct http_server *server, struct http_waiter *waiter)
{
    struct http_queue *queue = &server->queues[HTTP_BULK_DECODING];
    if (!queue->is_busy)
        return false;
    list_append(&queue->waiters, &waiter->link);
    connection_set_paused(waiter->connection, true);
    return true;
}

bool http_check_size(struct http_request *request, uint64_t size)
{
    struct error err;
    if (size > request->max_body)
        http_refuse(request, HTTP_CONTENT_TOO_LARGE, "the request's body is larger than %s%s",
                    format_size((int64_t)request->max_body).text,
                    request->route->is_public ? "" : " (--max_request_size)");
    else if (memory_budget_check_size(size, BODIES_IN_THE_MEMORY_LIMIT, &err) < 0)
        http_refuse(request, HTTP_CONTENT_TOO_LARGE, "the request's body is refused: %s", err.text);
    else
        return true;
    return false;
}

/* Grows by an eighth at a time. If it doubled, a body would take twice what it is charged for. */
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
    const struct http_session *session = SESSION_OF(request);
    return memory_budget_is_within_allowance(&session->charge,
                                             session->server->limits->max_request_size);
}

bool http_charge_memory(struct http_request *request, size_t size)
{
    struct http_session *session = SESSION_OF(request);
    struct http_server *server = session->server;
    if (memory_budget_charge(&server->budget, &session->charge, request->identity.name, size,
                             server->limits->max_request_size))
        return true;
    buf_free(&request->body);
    http_refuse(request, HTTP_UNAVAILABLE,
                "too many large requests are arriving at once (--max_request_size); try again");
    return false;
}
