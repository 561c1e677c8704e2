#include "master/api/standby.h"

#include <assert.h>

#include "common/base/text.h"
#include "common/http/origin_check.h"

enum { MAX_WAIT_MS = 3 * SECOND_MS };

bool standby_record_leadership(struct server *server, const struct election_status *leadership)
{
    const char *before = server->leader ? server->leader->id : NULL;
    bool has_changed = leadership->term ||
                       !text_equal(before, leadership->leader ? leadership->leader->id : NULL) ||
                       server->leader_is_expected != leadership->is_passing;
    pb_free(server->leader);
    server->leader = pb_clone(leadership->leader, NULL);
    server->leader_is_expected = leadership->is_passing;
    replace_string(&server->no_leader_reason, leadership->no_leader_reason);
    return has_changed;
}

void standby_wake_waiters(struct server *server)
{
    /* A waiter that waits again must not be woken a second time. */
    struct list waiters = { 0 };
    list_append_all(&waiters, &server->waiters);
    LIST_DRAIN (waiter, &waiters, struct leader_waiter, link) {
        list_remove(&waiter->link);
        waiter->on_change(waiter, false);
    }
}

void standby_free(struct server *server)
{
    pb_free(server->leader);
    free(server->no_leader_reason);
}

bool standby_expects_leader(const struct server *server, const char *unreachable_leader)
{
    return server->leader ? text_equal(server->leader->id, unreachable_leader)
                          : server->leader_is_expected || !server->no_leader_reason;
}

static void on_wait_timeout(CALLBACK_OF(argument))
{
    struct leader_waiter *waiter = argument;
    list_remove(&waiter->link);
    waiter->on_change(waiter, true);
}

void standby_wait(struct server *server, struct leader_waiter *waiter)
{
    assert(waiter->on_change);
    list_append(&server->waiters, &waiter->link);
    if (waiter->timer)
        return;
    waiter->timer = evtimer_new(server->base, on_wait_timeout, waiter);
    event_after(waiter->timer, MAX_WAIT_MS);
}

void standby_end_wait(struct leader_waiter *waiter)
{
    list_remove(&waiter->link);
    event_destroy(waiter->timer);
    waiter->timer = NULL;
}

Refusal *standby_refusal(const struct server *server, struct arena *arena)
{
    const MasterInfo *leader = server->leader;
    const char *reason = text_or(server->no_leader_reason, "has just lost its lease in ZooKeeper");
    const char *message;
    if (leader)
        message = arena_printf(arena, "this master stands by, and %s:%u leads", leader->hostname,
                               leader->port);
    else
        message = arena_printf(arena, "there is no leader: this master %s", reason);
    return ARENA_MSG(arena, Refusal, SET(code, REFUSAL_CODE_UNAVAILABLE), .message = message,
                     SET(closing, true), .leader = server->leader);
}

/* Puts the target beneath /master, as Mesos does. The web page keeps its path, because its links
 * are relative to that. */
static const char *target_at_leader(struct http_request *request)
{
    const char *route = request->route->path;
    const char *target = request->head->target;
    bool is_page = text_equal(route, "/") || text_equal(route, "/ui");
    if (text_equal(route, "/redirect"))
        return "";
    for (const char *c = target; *c; c++) {
        if (*target != '/' || *c <= ' ' || *c > '~')
            return arena_printf(&request->arena, "/master%s", route);
    }
    return is_page || text_starts_with(target, "/master/")
               ? target
               : arena_printf(&request->arena, "/master%s", target);
}

bool standby_redirects(struct http_request *request)
{
    const struct server *server = request->context;
    if (server_leads(server))
        return false;
    /* A redirect would lead a client away from `masterctl proxy`, which finds the leader itself. */
    if (!server->leader || origin_check_proxy_port(request->head)) {
        http_refuse(request, HTTP_UNAVAILABLE, "%s",
                    standby_refusal(server, &request->arena)->message);
        return true;
    }
    AUTO_FREE char *leader = address_join(server->leader->hostname, (uint16_t)server->leader->port);
    http_add_header(request, "Location",
                    arena_printf(&request->arena, "//%s%s", leader, target_at_leader(request)));
    http_respond(request, HTTP_TEMPORARY_REDIRECT, NULL, NULL);
    return true;
}
