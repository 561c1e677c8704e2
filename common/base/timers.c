#include "common/base/timers.h"

#include <assert.h>

enum { PAUSE_MS = 500 };

/* A longer delay is cut to this, which is never reached but is still safe to add to a time. */
#define LONGEST_DELAY_MS (INT64_MAX / 4)

static void place(struct timers *timers, struct timer *timer, size_t position)
{
    timers->heap[position] = timer;
    timer->position = position;
}

/* Puts `timer` into the hole at `at`, or wherever above or below it belongs. */
static void sift(struct timers *timers, struct timer *timer, size_t at)
{
    struct timer **heap = timers->heap;
    for (; at > 1 && heap[at / 2]->due_ms > timer->due_ms; at /= 2)
        place(timers, heap[at / 2], at);
    while (2 * at <= timers->count) {
        size_t child = 2 * at;
        if (child < timers->count && heap[child + 1]->due_ms < heap[child]->due_ms)
            child++;
        if (heap[child]->due_ms >= timer->due_ms)
            break;
        place(timers, heap[child], at);
        at = child;
    }
    place(timers, timer, at);
}

void timer_stop(struct timers *timers, struct timer *timer)
{
    if (!timer->position)
        return;
    assert(timer->position <= timers->count && timers->heap[timer->position] == timer);
    struct timer *last = timers->heap[timers->count];
    timers->count--;
    if (last != timer)
        sift(timers, last, timer->position);
    timer->position = 0;
}

void timer_start(struct timers *timers, struct timer *timer, int64_t delay_ms, timer_fn *fire)
{
    timer_stop(timers, timer);
    if (timers->count + 2 > timers->capacity) {
        timers->capacity = MAX(16, 2 * timers->capacity);
        timers->heap = xreallocarray(timers->heap, timers->capacity, sizeof(struct timer *));
    }
    timer->fire = fire;
    timer->due_ms = timers->now_ms + MIN(MAX(delay_ms, 0), LONGEST_DELAY_MS);
    timers->count++;
    sift(timers, timer, timers->count);
}

bool timer_is_running(const struct timer *timer)
{
    return timer->position != 0;
}

int64_t timers_advance(struct timers *timers, struct instant now)
{
    int64_t now_ms = now.monotonic_ms - timers->paused_ms;
    timers->wall_ms = now.wall_ms;
    if (timers->count && now_ms - timers->heap[1]->due_ms > PAUSE_MS) {
        timers->paused_ms += now_ms - timers->now_ms;
        return now_ms - timers->now_ms;
    }
    timers->now_ms = now_ms;
    return 0;
}

void timers_run(struct timers *timers, void *core)
{
    while (timers->count && timers->heap[1]->due_ms <= timers->now_ms) {
        struct timer *timer = timers->heap[1];
        timer_stop(timers, timer);
        timer->fire(core, timer);
    }
}

int64_t timers_deadline(const struct timers *timers)
{
    return timers->count ? timers->heap[1]->due_ms + timers->paused_ms : NEVER;
}

void timers_free(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){ 0 };
}
