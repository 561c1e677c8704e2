/* MesosSchedulerDriver on libmezzo. scheduler.c has its life and its callbacks, and
 * scheduler_calls.c the methods that only send something. */
#pragma once

#include "common/libmezzo/unexported.h"
#include "common/libmezzo/update_dedup.h"
#include "tools/libmesos/bridge.h"
#include "tools/libmesos/settings.h"

struct scheduler {
    struct bridge bridge;
    struct settings settings;
    struct mezzo *mezzo;
    bool acknowledges_itself;

    /* Only the network thread uses these. */
    struct event *first_connection;
    char *last_failure;
    bool is_subscribed;

    /* Only the callback thread changes these. */
    char *master_id; /* of the last subscription */
    struct update_dedup dedup;
    struct spark *spark; /* NULL for any other framework */
    int repeat_error_ms; /* 0 for never */
};

struct scheduler *scheduler_of(JNIEnv *env, jobject driver); /* NULL once it is finalized */
