#include "master/api/server.h"

#include "common/net/worker.h"
#include "master/api/native.h"

static void settle(CALLBACK_OF(argument))
{
    struct server *server = argument;
    event_at(server->settle, master_settle(server->master, clock_now()));
    native_free_closed(server);
}

void server_settle_soon(struct server *server)
{
    event_soon(server->settle);
}

void server_init(struct server *server, struct event_base *base,
                 const struct server_options *options)
{
    *server = (struct server){ .base = base, .options = *options, .lookups = worker_create(base) };
    server->settle = evtimer_new(base, settle, server);
}

void server_free(struct server *server)
{
    worker_destroy(server->lookups);
    native_free_closed(server);
    event_destroy(server->settle);
}

void server_on_arrival(void *server, struct caller *caller)
{
    if (caller_facts(caller)->protocol == CALLER_FRAMES)
        native_serve(server, caller);
    else
        caller_refuse(caller, REFUSAL_CODE_UNSUPPORTED,
                      "this Mezzo master does not speak HTTP; use masterctl or libmezzo");
}

void server_on_committed(void *context, uint64_t batch)
{
    struct server *server = context;
    master_committed(server->master, batch, clock_now());
    server_settle_soon(server);
}

void server_on_store_trouble(void *context, const char *trouble)
{
    struct server *server = context;
    master_set_store_trouble(server->master, trouble);
}
