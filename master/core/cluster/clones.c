#include "master/core/cluster/clones.h"

#include "master/core/base/audit_log.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/sessions.h"

enum {
    PONG_WAIT_MS = SECOND_MS,
    REDIAL_WAIT_MS = 6 * SECOND_MS, /* an agent dials every 5 s by default */
    SHOWN_MS = HOUR_MS
};

/* This is a registration that waits until the master knows whether it comes from a copy. */
struct waiting_registration {
    struct peer *peer;
    struct pb_packed *frame;
    request_fn *handle;
    char *address;
    uint64_t pinged_peer; /* the serial of that peer, or 0 */
    uint64_t ping;        /* the number of that ping on its connection */
    bool is_unanswered;
    struct timer timer;
    struct link link;
};

static char *format_address(const char *ip, const AgentInfo *info)
{
    const char *host = text_or(ip, info->hostname);
    return strchr(host, ':') ? xasprintf("[%s]:%d", host, info->port)
                             : xasprintf("%s:%d", host, info->port);
}

bool clones_has_moved(const struct agent *agent, const Registration *registration)
{
    return !text_equal(agent->ip, registration->ip) ||
           agent->info->port != registration->agent->port;
}

void clones_forget_peer(struct master *master, struct peer *peer)
{
    struct waiting_registration *waiting = peer->waiting_registration;
    if (!waiting)
        return;
    timer_stop(&master->timers, &waiting->timer);
    list_remove(&waiting->link);
    free(waiting->frame);
    free(waiting->address);
    free(waiting);
    peer->waiting_registration = NULL;
}

char *clones_describe(const struct master *master, const struct agent *agent, struct arena *arena)
{
    if (!agent->clone_address || master->timers.now_ms - agent->clone_refused_ms > SHOWN_MS)
        return NULL;
    AUTO_FREE char *own = format_address(agent->ip, agent->info);
    return arena_printf(arena,
                        "Two agents claim to be %s: the one at %s was there first, and the one at "
                        "%s is refused. Its work directory is a copy: empty that, and join it "
                        "under another --hostname",
                        agent->info->hostname, own, agent->clone_address);
}

static void refuse(struct master *master, struct agent *agent, struct peer *peer,
                   const char *address)
{
    AUTO_ARENA struct arena arena = { 0 };
    bool is_new = !text_equal(agent->clone_address, address);
    replace_string(&agent->clone_address, address);
    agent->clone_refused_ms = master->timers.now_ms;
    const char *message = clones_describe(master, agent, &arena);
    log_warn("copy of an agent refused agent=%s host=%s copy=%s", agent->id, agent->address,
             address);
    if (is_new)
        audit_log_event(master, "agent_copy_refused", agent->info->hostname, message);
    session_close(master, peer, REFUSAL(FORBIDDEN, message));
}

static void register_again(void *master, struct timer *timer)
{
    struct waiting_registration *waiting = CONTAINER_OF(timer, struct waiting_registration, timer);
    struct peer *peer = waiting->peer;
    AUTO_ARENA struct arena arena = { 0 };
    waiting->handle(&(struct request){
        .master = master, .peer = peer, .frame = pb_open(waiting->frame, &arena) });
    if (peer->agent ||
        (peer->waiting_registration && !timer_is_running(&peer->waiting_registration->timer)))
        clones_forget_peer(master, peer);
}

static void on_no_pong(void *master, struct timer *timer)
{
    struct waiting_registration *waiting = CONTAINER_OF(timer, struct waiting_registration, timer);
    waiting->is_unanswered = true;
    register_again(master, timer);
}

static struct waiting_registration *add_waiting(const struct request *request, struct agent *agent,
                                                request_fn *handle)
{
    const Registration *registration = request->frame->registration;
    struct peer *peer = request->peer;
    if (!peer->waiting_registration)
        peer->waiting_registration =
            NEW(struct waiting_registration, .peer = peer, .frame = pb_keep(request->frame),
                .handle = handle, .address = format_address(registration->ip, registration->agent));
    list_append(&agent->waiting_registrations, &peer->waiting_registration->link);
    return peer->waiting_registration;
}

bool clones_defer_registration(const struct request *request, struct agent *agent,
                               request_fn *handle)
{
    struct master *master = request->master;
    const Registration *registration = request->frame->registration;
    AUTO_FREE char *address = format_address(registration->ip, registration->agent);
    bool has_moved = clones_has_moved(agent, registration);
    struct waiting_registration *waiting = request->peer->waiting_registration;
    /* A copy that is started again and again must not get in while the first one restarts. */
    if (has_moved && text_equal(address, agent->clone_address)) {
        refuse(master, agent, request->peer, address);
        return true;
    }
    if (agent->peer) {
        if (waiting && waiting->is_unanswered && waiting->pinged_peer == agent->peer->serial)
            return false;
        waiting = add_waiting(request, agent, handle);
        peer_ping(master, agent->peer);
        waiting->pinged_peer = agent->peer->serial;
        waiting->ping = agent->peer->pings;
        waiting->is_unanswered = false;
        timer_start(&master->timers, &waiting->timer, PONG_WAIT_MS, on_no_pong);
        return true;
    }
    /* A master that has just started has no connection to ping, so it waits for one. */
    int64_t wait_ms = master->started_ms + REDIAL_WAIT_MS - master->timers.now_ms;
    if (!has_moved || agent->reported || wait_ms <= 0)
        return false;
    log_info("registration waits agent=%s from=%s reason=the agent was at another address, and may "
             "still be",
             agent->id, address);
    waiting = add_waiting(request, agent, handle);
    timer_start(&master->timers, &waiting->timer, wait_ms, register_again);
    return true;
}

void clones_note_pong(struct master *master, struct agent *agent)
{
    agent->peer->pongs++;
    /* The answer to an earlier ping may be from a process that has died since. */
    LIST_EACH (waiting, &agent->waiting_registrations, struct waiting_registration, link) {
        if (waiting->pinged_peer == agent->peer->serial && agent->peer->pongs >= waiting->ping)
            refuse(master, agent, waiting->peer, waiting->address);
    }
}

void clones_review(struct master *master, struct agent *agent)
{
    if (agent->state == AGENT_UNREACHABLE)
        clones_forget_agent(agent);
    LIST_DRAIN (waiting, &agent->waiting_registrations, struct waiting_registration, link) {
        list_remove(&waiting->link);
        timer_start(&master->timers, &waiting->timer, 0, register_again);
    }
}

void clones_forget_agent(struct agent *agent)
{
    replace_string(&agent->clone_address, NULL);
}
