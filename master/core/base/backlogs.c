#include "master/core/base/backlogs.h"

#include <assert.h>

#include "master/core/base/peers.h"
#include "master/core/base/users.h"

enum { USER_ALLOWANCE = 8 * MIB };

/* A part of a backlog is what one user sent in a row. */
struct backlog_part {
    struct user *user;
    size_t bytes;
    struct link link;
};

static void destroy(struct master *master, struct agent *agent, struct backlog_part *part)
{
    assert(agent->backlog_bytes >= part->bytes);
    agent->backlog_bytes -= part->bytes;
    list_remove(&part->link);
    user_release(master, part->user);
    free(part);
}

/* The connection delivers in order, so what is left in it is what was sent last. */
static void forget_delivered(struct master *master, struct agent *agent)
{
    size_t backlog = peer_backlog(master, agent->peer);
    while (agent->backlog_bytes > backlog) {
        struct backlog_part *oldest =
            LIST_HEAD_OF(&agent->backlog_parts, struct backlog_part, link);
        size_t delivered = MIN(oldest->bytes, agent->backlog_bytes - backlog);
        oldest->bytes -= delivered;
        agent->backlog_bytes -= delivered;
        if (!oldest->bytes)
            destroy(master, agent, oldest);
    }
}

void backlog_add(struct master *master, struct agent *agent, struct user *user,
                 const ProtobufCMessage *message)
{
    forget_delivered(master, agent);
    /* An empty connection is the usual case. Skipping it leaves at most one frame of a backlog
     * unaccounted. */
    if (!peer_backlog(master, agent->peer))
        return;
    struct backlog_part *part = LINK_OWNER(agent->backlog_parts.last, struct backlog_part, link);
    if (!part || part->user != user) {
        part = NEW(struct backlog_part, .user = user_acquire(master, user->name));
        list_append(&agent->backlog_parts, &part->link);
    }
    size_t bytes = protobuf_c_message_get_packed_size(message);
    part->bytes += bytes;
    agent->backlog_bytes += bytes;
}

bool backlog_is_full_for(struct master *master, struct agent *agent, const struct user *user)
{
    if (!peer_is_backlogged(master, agent->peer))
        return false;
    forget_delivered(master, agent);
    size_t own = 0;
    LIST_EACH (part, &agent->backlog_parts, struct backlog_part, link) {
        if (part->user == user)
            own += part->bytes;
    }
    return own > USER_ALLOWANCE;
}

void backlog_clear(struct master *master, struct agent *agent)
{
    LIST_DRAIN (part, &agent->backlog_parts, struct backlog_part, link)
        destroy(master, agent, part);
}
