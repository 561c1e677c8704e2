#include "common/loop/loop.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/map.h"

struct event_base *loop_create(void)
{
    /* By default libevent reads a coarse clock, and fires up to 4 ms before ours has arrived. */
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

void event_after(struct event *event, int64_t delay_ms)
{
    struct timeval delay = timeval_from_ms(delay_ms);
    event_add(event, &delay);
}

void event_at(struct event *event, int64_t monotonic_ms)
{
    if (monotonic_ms == NEVER) {
        event_del(event);
        return;
    }
    event_base_update_cache_time(event_get_base(event));
    event_after(event, monotonic_ms - clock_monotonic_ms());
}

void event_soon(struct event *event)
{
    event_active(event, EV_TIMEOUT, 0);
}

void event_destroy(struct event *event)
{
    if (event)
        event_free(event);
}

void signal_handle(struct signal_handlers *handlers, struct event_base *base, int number,
                   event_callback_fn handle, void *context)
{
    assert(handlers->count < COUNT_OF(handlers->events));
    struct event *event = evsignal_new(base, number, handle, context);
    event_add(event, NULL);
    handlers->events[handlers->count++] = event;
}

void signal_handlers_free(struct signal_handlers *handlers)
{
    while (handlers->count)
        event_free(handlers->events[--handlers->count]);
}

void process_prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If one of these were closed, a socket or the database could become "stderr". */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            abort();
    }
    map_set_secret(random_seed());
}

int64_t process_raise_file_limit(void)
{
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = { .rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max };
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (int64_t)MIN(limit.rlim_cur, (rlim_t)INT32_MAX);
}
