#include "master/api/server.h"

#include "common/base/log.h"
#include "common/base/units.h"
#include "common/loop/worker.h"
#include "master/api/agent_requests.h"
#include "master/api/backups.h"
#include "master/api/forked_reads.h"
#include "master/api/http_call.h"
#include "master/api/http_identity.h"
#include "master/api/native.h"
#include "master/api/routes.h"
#include "master/api/scheduler_api.h"
#include "master/api/standby.h"
#include "master/api/standby_proxy.h"
#include "master/auth/logins.h"
#include "master/failover/election.h"

static const struct http_service service = {
    .prefix = "/master",
    .routes = master_routes,
    .identify_local = http_identity_look_up_local,
    .authenticate = http_identity_authenticate,
    .redirects = standby_redirects,
};

/* Settles the core, and gives each transport its step outside the core's calls. */
static void settle(CALLBACK_OF(argument))
{
    struct server *server = argument;
    http_call_free_finished(server);
    event_at(server->settle, master_settle(server->master, clock_now()));
    native_free_closed(server);
    forked_reads_start_next(server);
    scheduler_api_settle(server);
}

static void schedule_tick(struct server *server, int64_t delay_ms)
{
    server->tick_due_ms = clock_monotonic_ms() + delay_ms;
    event_after(server->tick, delay_ms);
}

static void watch_clock(struct server *server, struct instant now)
{
    int64_t step_ms = now.wall_ms - now.monotonic_ms - server->clock_offset_ms;
    server->clock_offset_ms += step_ms;
    if (llabs(step_ms) < MINUTE_MS)
        return;
    log_warn("clock was set %s by=%s effect=the certificates are checked again",
             step_ms > 0 ? "forward" : "back", format_duration(llabs(step_ms)).text);
    event_soon(server->on_clock_step);
}

static void on_tick(CALLBACK_OF(argument))
{
    struct server *server = argument;
    struct instant now = clock_now();
    struct error crowding;
    watch_clock(server, now);
    master_set_connection_error(
        server->master,
        listener_check_crowding(server->listener, &crowding) < 0 ? crowding.text : NULL);
    master_tick(server->master, now.monotonic_ms - server->tick_due_ms,
                server->certificate_expires_ms, now);
    schedule_tick(server, SECOND_MS);
}

void server_init(struct server *server, struct event_base *base,
                 const struct server_options *options, const struct listener_limits *limits)
{
    *server = (struct server){ .base = base,
                               .options = *options,
                               .local_users = { .operator_group = options->operator_group,
                                                .is_private = options->private_cluster },
                               .limits = limits,
                               .lookups = worker_create(base) };
    struct instant now = clock_now();
    server->clock_offset_ms = now.wall_ms - now.monotonic_ms;
    server->settle = evtimer_new(base, settle, server);
    server->tick = evtimer_new(base, on_tick, server);
    server->http = http_server_create(base, limits, &service, server);
}

void server_start(struct server *server, struct flag_values flags)
{
    struct buf json = { 0 };
    flag_values_write_json(flags, &json);
    server->flags = flags;
    server->flags_json = json.data;
    schedule_tick(server, 0);
    server_settle_soon(server);
}

void server_drop_core(struct server *server, struct listener *listener, const char *why)
{
    master_set_lease(server->master, 0);
    listener_close_all(listener, why);
    agent_requests_abandon(server->agent_requests);
    http_call_free_finished(server);
    scheduler_api_settle(server);
    backups_free(server);
    server->store_is_failing = false;
}

void server_set_leadership(struct server *server, const struct election_status *leadership)
{
    for (size_t i = 0; i < leadership->master_count; i++)
        agent_requests_note_master(server->agent_requests, leadership->masters[i]);
    if (!standby_record_leadership(server, leadership))
        return;
    standby_proxy_drop_stale(server);
    standby_wake_waiters(server);
}

void server_review_principals(const struct server *server)
{
    if (server->master)
        logins_close_removed(server->master, server->passwords);
}

void server_free(struct server *server)
{
    worker_destroy(server->lookups);
    agent_requests_destroy(server->agent_requests);
    http_server_destroy(server->http);
    native_free_closed(server);
    http_call_free_finished(server);
    forked_reads_free(server);
    backups_free(server);
    standby_proxy_free(server);
    standby_free(server);
    scheduler_api_free(server);
    passwords_destroy(server->passwords);
    event_destroy(server->settle);
    event_destroy(server->tick);
    free(server->socket_path);
    free(server->database_path);
    free(server->flags_json);
}

void server_on_arrival(void *context, struct connection *connection)
{
    struct server *server = context;
    if (connection_info(connection)->on_unix_socket && !server_leads(server))
        standby_proxy_serve(server, connection);
    else if (connection_info(connection)->protocol == CONNECTION_FRAMES)
        native_serve(server, connection);
    else
        http_serve(server->http, connection);
}

void server_on_committed(void *context, uint64_t batch)
{
    struct server *server = context;
    master_committed(server->master, batch, clock_now());
    server_settle_soon(server);
}

void server_on_store_error(void *context, const char *error)
{
    struct server *server = context;
    server->store_is_failing = error != NULL;
    master_set_store_error(server->master, error);
}
