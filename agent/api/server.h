/* The agent's HTTP server: its routes, and who may call them. */
#pragma once

#include "agent/api/executor_api.h"
#include "agent/host/sandbox_gc.h"
#include "common/base/list.h"
#include "common/daemon/daemon.h"

/* Each has a thread, so that a slow disk does not hold up a reader of metrics. */
enum desk { DESK_REPORTS, DESK_MEASURING, DESK_FILES, DESKS };

/* What is known outside the core, at one moment. */
struct web_readings {
    int64_t certificate_expiry_ms; /* 0 until it has joined */
    int64_t recovery_ms;
    struct janitor_counts sandboxes;
};

/* The pointers are borrowed, and what they show never changes. */
struct web_settings {
    void *context;
    struct node *(*node)(void *context);
    struct web_readings (*read)(void *context);
    struct executor_api *executors;
    const struct listener_limits *limits;
    const struct janitor_settings *janitor;
    const AgentInfo *info;
    const char *work_dir;
    const char *master;
    struct flag_values flags;
    struct loopback_rule loopback;
};

/* The `context` of every request. */
struct web {
    struct web_settings settings;
    struct instant started;
    struct http_server *http;
    struct worker *desks[DESKS];
    struct list downloads;
    Access *access; /* NULL until a master has sent it */
};

struct web *web_create(struct event_base *base, const struct web_settings *settings);
void web_destroy(struct web *web); /* after the gate; accepts NULL */
void web_set_access(struct web *web, const Access *access);
void web_serve(struct web *web, struct caller *caller);
