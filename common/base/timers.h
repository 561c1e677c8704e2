/* The time and the timers of a core. It reads no clock: the core's driver passes the time. Each
 * timer belongs to the object that it is part of, which must stop it before it is freed.
 *
 * A timer that is found long overdue shows that the process was stopped or starved. That stretch is
 * then left out of `now_ms`, so that no peer times out for a silence that was our own. Zeroed
 * structs are ready for use. */
#pragma once

#include "common/base/alloc.h"

#define NEVER INT64_MAX

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    HOUR_MS = 60 * MINUTE_MS,
    DAY_MS = 24 * HOUR_MS
};

struct instant {
    int64_t monotonic_ms;
    int64_t wall_ms;
};

struct timer;
typedef void timer_fn(void *core, struct timer *timer);

struct timer {
    timer_fn *fire;
    int64_t due_ms;
    size_t position; /* in the heap, from 1; 0 when not running */
};

struct timers {
    int64_t now_ms;  /* for timeouts */
    int64_t wall_ms; /* for what is stored or shown */
    int64_t paused_ms;
    struct timer **heap;
    size_t count;
    size_t capacity;
};

/* Sets the time. Returns the length of the pause that this reveals, usually 0. */
int64_t timers_advance(struct timers *timers, struct instant now);
/* Fires what is due. A timer has stopped by the time it fires. */
void timers_run(struct timers *timers, void *core);
/* Returns when timers_run is next needed, on the driver's monotonic clock; or NEVER. */
int64_t timers_deadline(const struct timers *timers);
void timers_free(struct timers *timers);

/* Starts the timer, or restarts it if it is running. */
void timer_start(struct timers *timers, struct timer *timer, int64_t delay_ms, timer_fn *fire);
void timer_stop(struct timers *timers, struct timer *timer);
bool timer_is_running(const struct timer *timer);
