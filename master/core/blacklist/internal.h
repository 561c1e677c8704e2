/* The blacklist's own state, which no file outside this folder can see. */
#pragma once

#include "master/core/blacklist/blacklist.h"

/* An entry is on the blacklist, or in its history. */
struct blacklist_entry {
    EntryRow row; /* with strings of its own */
    enum blacklist_origin origin;
    uint64_t serial;
    struct host_record *host_record; /* NULL once it has ended */
    bool is_history;
    struct timer expiry;
    struct link link; /* in one of the lists of struct blacklist */
};

/* A host record has what is known of a machine for one framework, or for the whole cluster. */
struct host_record {
    struct machine *machine;
    struct framework *framework; /* NULL for the cluster */
    struct link machine_link;
    struct link framework_link;
    struct link restriction_link;
    int64_t keep_until_ms;
    struct timer ageing;

    struct blacklist_entry *entries[ORIGINS];

    int64_t last_timeout_ms;
    int64_t returned_ms;         /* when it expired, on the wall clock */
    struct list failure_reports; /* with the cluster only */

    bool on_probation;
    uint64_t expired_entry; /* the serial of the entry whose row stores the probation */
    uint64_t round;         /* of probation: each trial begins another */
    uint64_t trimmed_round; /* the round in which this framework had its small offer */
    uint64_t trial;         /* the serial of the task that is being watched */
    struct timer trial_timer;

    /* These are used with a framework only. */
    int64_t streak; /* the number of failures in a row */
    int64_t first_failure_ms;
    int64_t last_failure_ms;
    int64_t longest_failure_ms; /* the longest that a task of the streak ran */
    char *last_failure;
    uint64_t failed_executor;     /* the serial of the last one that took tasks with it */
    struct resources failed_size; /* of the last failure, with its executor */
    unsigned backoffs;            /* in this streak */
    struct timer backoff;
    int64_t success_ms;
    struct link outcome_link; /* in the framework's `good_machines` or `failing_machines` */
};

struct machine_blacklist {
    struct machine *machine;
    struct list records;
    struct host_record *cluster_record; /* may be NULL */
    struct list restrictions;           /* the records that an offer must be checked against */
    size_t automatic_entries;
    struct link faulty_link;
};

struct agent_blacklist {
    char *fault;              /* as the agent reports it; or NULL */
    bool may_leave;           /* its next reconnection is planned, or its first to this master */
    int64_t paused_before_ms; /* timers.paused_ms when it last connected */
    int64_t flaps;
    int64_t first_flap_ms;
};

struct framework_blacklist {
    struct map records_by_name;
    struct list records;
    size_t automatic_entries;
    struct list good_machines; /* records, by the time of the last success there */
    struct list failing_machines;
    bool has_reported_failures;
};

struct blacklist {
    struct ordered_set entries;
    struct list automatic_entries; /* oldest first, as is `ended_entries` */
    struct list ended_entries;
    struct user_history ended_user_entries; /* apart, so that they cannot push out the rest */
    size_t covered_machines;                /* by automatic entries */
    uint64_t probation_rounds;

    struct list faulty_machines;
    struct timer review;
    char *limit_warning;
    int64_t limit_met_ms;
    int64_t limit_logged_ms;
};
