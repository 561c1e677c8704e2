#include "master/api/transport.h"

#include <assert.h>

void transport_send(void *connection, const Frame *frame)
{
    struct transport *transport = connection;
    transport->send(transport, frame);
}

void transport_close(void *connection, const Refusal *refusal)
{
    struct transport *transport = connection;
    transport->close(transport, refusal);
}

size_t transport_backlog(void *connection)
{
    struct transport *transport = connection;
    assert(transport->backlog);
    return transport->backlog(transport);
}
