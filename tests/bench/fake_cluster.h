/* The master's core with fake agents and frameworks: no network, disk or clock, and no delay. It
 * serves to measure the allocator, and to test it at sizes that the simulator cannot reach. The
 * cluster owns its peers, offers and runs. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/resources/convert.h"
#include "master/core/master.h"

struct fake_peer {
    struct fake_cluster *cluster;
    struct peer *peer;
    const char *name;
    const char *id;

    /* Only a framework has these. */
    FrameworkInfo *info;
    struct list offers; /* oldest first, as are the runs */
    struct list runs;
};

struct fake_offer {
    struct fake_peer *framework;
    struct fake_peer *agent;
    Offer *message;
    uint64_t serial; /* rises in the order that the master made the offers */
    struct resources resources;
    struct link link;
    struct link cluster_link;
};

struct fake_run {
    struct fake_peer *framework;
    struct fake_peer *agent;
    char *run_id;
    char *task_id;
    struct resources resources;
    struct link link;
};

struct fake_cluster {
    struct master *master;
    struct instant now;
    int64_t deadline_ms;
    struct fake_peer *inspector; /* an operator */
    struct list offers;          /* all that are unanswered */
    bool only_counts; /* frames are only packed, as for the network, and their offers counted */
    size_t counted_offers;
    size_t backlog;        /* what every connection says that it has yet to send */
    bool expects_errors;   /* a refusal, error or rejected task is noted, and is not fatal */
    char last_error[1000]; /* the last such message */
    Frame *answer;         /* the operator's latest answer, which may be a refusal */

    struct arena arena;
    struct list peers;
    struct map by_id; /* peers by id, and agents by name too */
    struct list queued_calls;
    uint64_t batch;
    uint64_t names;
};

struct fake_cluster *fake_cluster_create(void);
void fake_cluster_destroy(struct fake_cluster *cluster);
/* Runs until the master has nothing more to do at this instant. */
void fake_cluster_settle(struct fake_cluster *cluster);
void fake_cluster_pass(struct fake_cluster *cluster, int64_t duration_ms);

/* These settle, and exit the program if they are refused. */
struct fake_peer *fake_cluster_add_agent(struct fake_cluster *cluster, const char *resources);
struct fake_peer *fake_cluster_add_framework(struct fake_cluster *cluster, const char *user,
                                             const char *role);
struct fake_peer *fake_cluster_subscribe(struct fake_cluster *cluster, const FrameworkInfo *info);
/* Sends a request as the operator. Returns the answer, which lives until the next request. */
const Frame *fake_cluster_ask(struct fake_cluster *cluster, const Frame *request);

/* These do not settle. */
void fake_peer_send(struct fake_peer *fake, const Frame *frame);
void fake_peer_call(struct fake_peer *framework, SchedulerCall *call);
void fake_peer_demand(struct fake_peer *framework, const char *size, uint64_t tasks);
/* Accepts the offer with that many tasks, which may be none. A negative `refuse_s` leaves out the
 * filter. */
void fake_peer_launch(struct fake_offer *offer, const struct resources *size, uint64_t tasks,
                      double refuse_s);
void fake_peer_finish(struct fake_run *run);
/* The framework subscribes on a new connection, and so loses its offers. */
void fake_peer_resubscribe(struct fake_peer *framework);

struct resources fake_cluster_resources(const char *text); /* the caller frees them */
#define OLDEST_OFFER(framework) LIST_HEAD_OF(&(framework)->offers, struct fake_offer, link)
#define OLDEST_RUN(framework) LIST_HEAD_OF(&(framework)->runs, struct fake_run, link)
