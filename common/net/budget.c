/* The memory that request bodies may take. Each caller has an allowance that nobody else can use
 * up; beyond that, all draw on one budget. */
#include "common/net/http_internal.h"

enum { ALLOWANCES_IN_A_REQUEST = 8, REQUESTS_IN_THE_BUDGET = 2 }; /* of --max_request_size */

struct account {
    char *name;
    size_t bytes;
};

static struct account *open_account(struct http_server *server, const char *name)
{
    struct account *account = map_get(&server->accounts, name);
    if (!account) {
        account = NEW(struct account, .name = xstrdup(name));
        map_put(&server->accounts, account->name, account);
    }
    return account;
}

bool http_is_within_allowance(const struct http_request *request)
{
    const struct http_connection *connection = CONNECTION_OF(request);
    size_t allowance =
        (size_t)connection->server->limits->max_request_size / ALLOWANCES_IN_A_REQUEST;
    return !connection->account || connection->account->bytes <= allowance;
}

bool http_reserve(struct http_request *request, size_t size)
{
    struct http_connection *connection = CONNECTION_OF(request);
    struct http_server *server = connection->server;
    if (size <= MAX(connection->reserved_bytes, (size_t)HTTP_SMALL_BODY))
        return true;
    if (!connection->account)
        connection->account = open_account(server, request->identity.name);
    connection->account->bytes += size - connection->reserved_bytes;
    server->reserved_bytes += size - connection->reserved_bytes;
    connection->reserved_bytes = size;
    if (http_is_within_allowance(request) ||
        server->reserved_bytes <= REQUESTS_IN_THE_BUDGET * (size_t)server->limits->max_request_size)
        return true;
    /* At once, or the next to arrive in this turn of the loop would be refused as well. */
    http_release(connection);
    http_refuse(request, HTTP_UNAVAILABLE,
                "too many large requests are arriving at once (--max_request_size); try again");
    return false;
}

void http_release(struct http_connection *connection)
{
    struct account *account = connection->account;
    if (!account)
        return;
    connection->server->reserved_bytes -= connection->reserved_bytes;
    account->bytes -= connection->reserved_bytes;
    connection->reserved_bytes = 0;
    connection->account = NULL;
    if (account->bytes)
        return;
    map_remove(&connection->server->accounts, account->name);
    free(account->name);
    free(account);
}
