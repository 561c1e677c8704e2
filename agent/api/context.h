/* What every handler of the agent's HTTP server can reach, as the `context` of its request.
 * server.c owns it. A worker's thread may read only `settings` and `started`. */
#pragma once

#include "agent/host/gc_policy.h"
#include "common/base/list.h"
#include "common/client/master_connection.h"
#include "common/daemon/daemon.h"
#include "common/http/server.h"
#include "common/net/cidr.h"

struct executor_api;
struct node;

/* Each kind of work has a thread, so that a slow disk does not hold up a reader of metrics. */
enum api_worker { API_WORKER_STATE, API_WORKER_STATISTICS, API_WORKER_FILES, API_WORKERS };

/* What is known outside the core, at one moment. */
struct api_server_readings {
    int64_t certificate_expiry_ms; /* 0 until the agent has joined */
    int64_t recovery_ms;
    struct sandbox_gc_counts sandboxes;
};

/* The pointers are borrowed, and the settings that they point to never change. */
struct api_server_settings {
    void *context;
    struct node *(*node)(void *context); /* returns the core, to be read */
    struct api_server_readings (*read)(void *context);
    /* Returns false, and does not call `on_answer`, unless the agent is registered. */
    bool (*ask_master)(void *context, const Frame *frame, master_connection_answer_fn *on_answer,
                       void *argument);
    struct executor_api *executors;
    const struct listener_limits *limits;
    const struct sandbox_gc_settings *sandbox_gc;
    const AgentInfo *info;
    const char *work_dir;
    const char *master;
    struct flag_values flags;
    struct loopback_rule loopback;
    bool admits_no_anonymous; /* one of Mesos's flags has promised authentication */
};

struct api_server {
    struct api_server_settings settings;
    struct instant started;
    struct http_server *http;
    struct worker *workers[API_WORKERS];
    struct list downloads; /* download.c keeps this list */
    struct password_checks *passwords;

    /* What the master last said of the ways in. The arena holds the other two. */
    struct arena access_arena;
    const Access *access; /* NULL until a master has sent it */
    struct cidr_list plain_http_from;
};
