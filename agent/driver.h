/* Drives the agent's core from the event loop: it joins the core to the master, the launcher, the
 * database, executors and those who read over HTTP or through the master. */
#pragma once

#include "agent/host/host_checks.h"
#include "agent/host/sandbox_gc.h"
#include "agent/launch/spec.h"
#include "agent/link/master_client.h"
#include "common/daemon/daemon.h"
#include "common/net/listener.h"

struct node_driver;

struct node_driver_settings {
    const AgentInfo *info;
    const char *typed_attributes; /* may be NULL */
    const char *ip;            /* to advertise; NULL for the one that the master is reached from */
    struct listener *listener; /* is given the agent's certificate */
    const struct listener_limits *limits;
    struct flag_values flags;
    struct loopback_rule loopback;
    bool admits_no_anonymous; /* one of Mesos's flags has promised authentication */
    struct master_client_settings master_client;
    struct host_check_settings checks;
    struct sandbox_gc_settings sandbox_gc;
    struct launch_settings launch; /* without `endpoint` */
};

/* Ends the loop when the agent has shut down or cannot go on. */
struct node_driver *node_driver_create(struct event_base *base,
                                       const struct node_driver_settings *settings,
                                       struct error *err);
/* Call this after the listener is destroyed. Tasks run on. Accepts NULL. */
void node_driver_destroy(struct node_driver *driver);

void node_driver_serve(struct node_driver *driver, struct connection *connection);
void node_driver_reload(struct node_driver *driver);
/* Tells the master that the agent is about to exit, and leaves its tasks running. */
void node_driver_announce_stop(struct node_driver *driver);
void node_driver_shut_down(struct node_driver *driver);
bool node_driver_has_failed(const struct node_driver *driver);
