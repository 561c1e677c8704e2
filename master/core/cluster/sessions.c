#include "master/core/cluster/sessions.h"

#include "master/core/base/peers.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/relay.h"

int session_check_expiry(const struct master *master, const struct identity *identity,
                         struct error *err)
{
    if (!identity->expires_ms || identity->expires_ms > master->timers.wall_ms)
        return 0;
    return error_set(err, "the certificate of %s%s expired at %s", identity->name,
                     *identity->run_id ? ", with which this task was launched," : "",
                     format_time(identity->expires_ms).text);
}

static void watch_expiry(void *core, struct timer *timer)
{
    struct master *master = core;
    struct peer *peer = CONTAINER_OF(timer, struct peer, expiry);
    struct error why;
    if (session_check_expiry(master, &peer->identity, &why) < 0)
        session_close(master, peer, REFUSAL(UNAUTHENTICATED, why.text));
    else
        timer_start(&master->timers, timer, peer->identity.expires_ms - master->timers.wall_ms,
                    watch_expiry);
}

static void start_expiry(struct master *master, struct peer *peer)
{
    if (peer->identity.expires_ms)
        timer_start(&master->timers, &peer->expiry,
                    peer->identity.expires_ms - master->timers.wall_ms, watch_expiry);
}

static void retire(struct master *master, struct peer *peer)
{
    timer_stop(&master->timers, &peer->expiry);
    peer_retire(master, peer);
    relays_drop_asker(master, peer);
    clones_forget_peer(master, peer);
}

static void on_close_due(void *master, struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, expiry);
    session_close(master, peer, REFUSAL(UNAUTHENTICATED, peer->close_reason));
}

struct peer *session_open(struct master *master, const struct identity *identity, void *connection,
                          bool over_http)
{
    struct peer *peer = peer_create(master, identity, connection, over_http);
    start_expiry(master, peer);
    return peer;
}

void session_renew(struct master *master, struct peer *peer, const struct identity *identity)
{
    peer_set_identity(peer, identity);
    start_expiry(master, peer);
}

void session_forget(struct master *master, struct peer *peer, bool deliberate)
{
    retire(master, peer);
    if (peer->agent)
        agent_disconnect(master, peer->agent);
    if (peer->framework)
        framework_disconnect(master, peer->framework, deliberate);
}

void session_close(struct master *master, struct peer *peer, const Refusal *refusal)
{
    if (!peer || !peer->connection)
        return;
    master->io.close(peer->connection, refusal);
    session_forget(master, peer, false);
}

void session_close_soon(struct master *master, struct peer *peer, const char *reason)
{
    peer->close_reason = reason;
    timer_start(&master->timers, &peer->expiry, 0, on_close_due);
}

void session_end_with_error(struct master *master, struct peer *peer, const char *message)
{
    peer_send_now(master, peer,
                  EVENT_FRAME(EVENT(ERROR, .error = MSG(SchedulerEventError, .message = message))));
    session_close(master, peer, NULL);
}

void sessions_destroy(struct master *master)
{
    ORDERED_SET_EACH (peer, &master->peers, struct peer)
        retire(master, peer);
    peers_destroy(master);
}
