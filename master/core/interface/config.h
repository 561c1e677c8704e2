/* The settings that a core is created with. master/config fills them in from the flags. */
#pragma once

#include "common/codec/pb.h"

struct acls;

/* docs/blacklist.md says what each of these does. */
struct blacklist_policy {
    bool automatic;
    int64_t hold_failures;
    int64_t hold_ms;
    int64_t failures;
    int64_t running_ms;
    int64_t users;
    int64_t flaps;
    int64_t window_ms;
    int64_t timeout_ms;
    int64_t max_timeout_ms;
    int64_t max_percent;
    int64_t max_history;
};

struct master_config {
    uint64_t seed;  /* must differ at each start: every id derives from it */
    const char *id; /* NULL to derive the master's own id too */
    const char *hostname;
    const char *ip;
    uint32_t ip_number; /* as MasterInfo has it */
    uint16_t port;
    const char *cluster; /* the cluster's name; may be NULL */

    uint64_t epoch; /* 0 unless this master was elected */
    /* Another master has led since the tasks were stored. Stored tasks are then history at most,
     * and agents report the rest. */
    bool recovers_tasks;
    bool is_restored; /* the records are known to be from a backup */
    bool is_standby;  /* the core gets no state and no peers, and only describes itself */

    bool root_submissions;
    bool is_private;
    bool takes_passwords;        /* this and the next are only passed on to agents */
    const char *plain_http_from; /* may be NULL */
    const char *min_allocatable_resources;
    const char *roles;              /* separated by commas; NULL for any */
    const char *weights;            /* "a=2,b=3", for as long as none is stored */
    const char *unshared_resources; /* names that count for no share, separated by commas */
    const struct acls *acls;        /* NULL for none */
    const DomainInfo *domain;       /* may be NULL */
    bool keeps_gpu_agents;
    int64_t offer_timeout_ms; /* 0: never */
    int64_t agent_ping_timeout_ms;
    int64_t max_agent_ping_timeouts;
    int64_t agent_reregister_timeout_ms;
    int64_t agent_removal_interval_ms; /* the least time between two that become unreachable */
    int64_t registry_max_agent_age_ms;
    int64_t agent_certificate_lifetime_ms;
    int64_t max_completed_frameworks;
    int64_t max_completed_tasks;
    int64_t max_events;
    struct blacklist_policy blacklist;
};
