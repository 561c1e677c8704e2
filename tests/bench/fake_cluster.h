/* The master's core with fake agents and frameworks: no network, disk or clock, and no delay. It serves to measure the allocator, and to test it at sizes that the simulator cannot reach. The cluster owns its peers, offers and runs. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/resources/convert.h"
#include "master/core/master.h"

struct puppet {
    struct fleet *fleet;
    struct peer *peer;
    const char *name;
    const char *id;

    /* Only a framework has these. */
    FrameworkInfo *info;
    struct list offers; /* oldest first, as are the runs */
    struct list runs;
};

struct puppet_offer {
    struct puppet *framework;
    struct puppet *agent;
    Offer *message;
    uint64_t serial; /* rises in the order that the master made the offers */
    struct resources resources;
    struct link link;
    struct link fleet_link;
};

struct puppet_run {
    struct puppet *framework;
    struct puppet *agent;
    char *run_id;
    char *task_id;
    struct resources resources;
    struct link link;
};

struct fleet {
    struct master *master;
    struct instant now;
    int64_t deadline_ms;
    struct puppet *inspector; /* an operator */
    struct list offers;       /* all that are unanswered */
    bool is_deaf; /* frames are only packed, as for the network, and their offers counted */
    size_t unheard_offers;
    size_t backlog;       /* what every connection says that it has yet to send */
    bool expects_trouble; /* a refusal, error or rejected task is noted, and is not fatal */
    char trouble[1000];   /* the last such message */
    Frame *answer;        /* the operator's latest answer, which may be a refusal */

    struct arena arena;
    struct list puppets;
    struct map by_id; /* peers by id, and agents by name too */
    struct list letters;
    uint64_t batch;
    uint64_t names;
};

struct fleet *fleet_create(void);
void fleet_destroy(struct fleet *fleet);
/* Runs until the master has nothing more to do at this instant. */
void fleet_settle(struct fleet *fleet);
void fleet_pass(struct fleet *fleet, int64_t duration_ms);

/* These settle, and exit the program if they are refused. */
struct puppet *fleet_add_agent(struct fleet *fleet, const char *resources);
struct puppet *fleet_add_framework(struct fleet *fleet, const char *user, const char *role);
struct puppet *fleet_subscribe(struct fleet *fleet, const FrameworkInfo *info);
/* Sends a request as the operator. Returns the answer, which lives until the next request. */
const Frame *fleet_ask(struct fleet *fleet, const Frame *request);

/* These do not settle. */
void puppet_tell(struct puppet *puppet, const Frame *frame);
void puppet_call(struct puppet *framework, SchedulerCall *call);
void puppet_demand(struct puppet *framework, const char *size, uint64_t tasks);
/* Accepts the offer with that many tasks, which may be none. A negative `refuse_s` leaves out the filter. */
void puppet_launch(struct puppet_offer *offer, const struct resources *size, uint64_t tasks,
                   double refuse_s);
void puppet_finish(struct puppet_run *run);
/* The framework subscribes on a new connection, and so loses its offers. */
void puppet_resubscribe(struct puppet *framework);

struct resources fleet_resources(const char *text); /* the caller frees them */
#define OLDEST_OFFER(framework) LIST_HEAD_OF(&(framework)->offers, struct puppet_offer, link)
#define OLDEST_RUN(framework) LIST_HEAD_OF(&(framework)->runs, struct puppet_run, link)
