/* An executor's connection to its agent, over the v1 executor API. It keeps subscribed through
 * restarts of the agent, and sends each call until the agent has taken it. */
#pragma once

#include "common/loop/loop.h"
#include "common/model/mesos_rules.h"

struct agent_link;

struct agent_link_handlers {
    void (*on_event)(void *context, const ExecutorEvent *event);
    void (*on_idle)(void *context);                  /* the agent has taken every call */
    void (*on_lost)(void *context, const char *why); /* the link has given up for good */
};

/* Finds the agent from the environment variables that it gives its executors. */
struct agent_link *agent_link_create(struct event_base *base,
                                     const struct agent_link_handlers *handlers, void *context,
                                     struct error *err);
void agent_link_destroy(struct agent_link *link); /* accepts NULL */

/* Takes over `call`, and fills in its ids. */
void agent_link_send(struct agent_link *link, ExecutorCall *call);
bool agent_link_is_idle(const struct agent_link *link);
