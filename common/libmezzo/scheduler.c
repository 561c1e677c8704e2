/* libmezzo's loop: it joins a driver to a master connection, and carries calls in from other
 * threads. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/list.h"
#include "common/base/log.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/libmezzo/driver.h"
#include "common/libmezzo/unexported.h"
#include "common/model/mesos_rules.h"

enum { MAX_BACKOFF_MS = SECOND_MS, STOP_TIMEOUT_MS = 5 * SECOND_MS };

struct queued_call {
    struct arena arena;
    SchedulerCall *call; /* exactly one of these three is set */
    Demand *demand;
    Frame *blacklist_change;
    struct mezzo *mezzo;
    struct link link;
};

struct mezzo {
    mezzo_event_fn *on_event;
    mezzo_notice_fn *on_notice;
    void *context;
    char *master;
    char *client_file;
    char *principal;
    char *secret;

    struct event_base *base;
    struct destination destination;
    struct master_connection *connection;
    struct driver *driver;
    struct event *stop_deadline;
    const Outcome *outcome;
    char *outage; /* why the master is away, as last reported */
    char *last_notice;
    struct list blacklist_changes; /* that the master has yet to confirm */
    bool stopping;
    bool failed;
    struct error failure;

    /* The rest is shared with other threads. */
    pthread_mutex_t lock;
    struct list calls;
    struct event *wake;
    int wake_fd;
    atomic_int ending;
};

/* The scheduler whose loop this thread is running. */
static _Thread_local struct mezzo *running;
static _Thread_local pid_t running_process;

struct error *mezzo_thread_error(void)
{
    static _Thread_local struct error error;
    return &error;
}

static void print_notice(struct mezzo *mezzo UNUSED, enum mezzo_notice notice UNUSED,
                         const char *message, void *context UNUSED)
{
    say("%s", message);
}

static void finish(struct mezzo *mezzo)
{
    mezzo->stopping = true;
    event_base_loopbreak(mezzo->base);
}

static void give_up(struct mezzo *mezzo, const char *reason)
{
    if (!mezzo->failed)
        error_set(&mezzo->failure, "%s", reason);
    mezzo->failed = true;
    finish(mezzo);
}

static void on_stop_answered(void *mezzo, const Frame *answer UNUSED)
{
    finish(mezzo);
}

static void on_stop_deadline(CALLBACK_OF(mezzo))
{
    finish(mezzo);
}

/* Waits for the answer, so that the process may exit as soon as mezzo_run returns. */
static void begin_stop(struct mezzo *mezzo, enum mezzo_ending ending)
{
    mezzo->stopping = true;
    if (!master_connection_is_up(mezzo->connection)) {
        finish(mezzo);
        return;
    }
    if (ending == MEZZO_TEARDOWN && driver_framework_id(mezzo->driver))
        master_connection_request(
            mezzo->connection,
            FRAME(CALL,
                  .call = MSG(FrameworkCall,
                              .call = CALL(TEARDOWN, .framework_id = BORROW(
                                                         driver_framework_id(mezzo->driver))))),
            on_stop_answered, mezzo);
    else
        master_connection_request(mezzo->connection, FRAME(GOODBYE, .goodbye = MSG(Empty)),
                                  on_stop_answered, mezzo);
    event_after(mezzo->stop_deadline, STOP_TIMEOUT_MS);
}

static void free_call(struct queued_call *queued)
{
    list_remove(&queued->link);
    arena_free(&queued->arena);
    free(queued);
}

static void on_blacklist_answer(void *argument, const Frame *answer)
{
    struct queued_call *queued = argument;
    struct mezzo *mezzo = queued->mezzo;
    if (!answer)
        return;
    if (answer->body_case == FRAME_BODY_REFUSAL && !mezzo->stopping)
        mezzo->on_notice(mezzo, MEZZO_REFUSED, answer->refusal->message, mezzo->context);
    free_call(queued);
}

static void send_blacklist_change(struct mezzo *mezzo, struct queued_call *queued)
{
    Frame *frame = queued->blacklist_change;
    if (!driver_is_subscribed(mezzo->driver))
        return;
    const char *id = arena_strdup(&queued->arena, driver_framework_id(mezzo->driver)->value);
    if (frame->body_case == FRAME_BODY_BLACKLIST_ADD)
        frame->blacklist_add->framework_id = id;
    else
        frame->blacklist_remove->framework_id = id;
    master_connection_request(mezzo->connection, frame, on_blacklist_answer, queued);
}

static void on_wake(evutil_socket_t fd, short what, void *argument)
{
    struct mezzo *mezzo = argument;
    eventfd_t count;
    if (what & EV_READ)
        eventfd_read(fd, &count);
    /* `ending` is read first: calls made before mezzo_stop are then certain to be in the queue. */
    int ending = atomic_load(&mezzo->ending);
    struct list calls = { 0 };
    pthread_mutex_lock(&mezzo->lock);
    list_append_all(&calls, &mezzo->calls);
    pthread_mutex_unlock(&mezzo->lock);
    LIST_DRAIN (queued, &calls, struct queued_call, link) {
        if (queued->blacklist_change && !mezzo->stopping) {
            list_append(&mezzo->blacklist_changes, &queued->link);
            send_blacklist_change(mezzo, queued);
            continue;
        }
        if (!mezzo->stopping && queued->demand)
            driver_set_demand(mezzo->driver, queued->demand);
        else if (!mezzo->stopping)
            driver_call(mezzo->driver, queued->call);
        free_call(queued);
    }
    if (ending && !mezzo->stopping)
        begin_stop(mezzo, (enum mezzo_ending)ending);
}

static void send_frame(void *argument, const Frame *frame)
{
    struct mezzo *mezzo = argument;
    master_connection_send(mezzo->connection, frame);
}

static bool is_ending(const struct mezzo *mezzo)
{
    return mezzo->stopping || atomic_load(&mezzo->ending);
}

static void note_subscribed(struct mezzo *mezzo, const SchedulerEventSubscribed *subscribed)
{
    master_connection_expect_heartbeats(mezzo->connection, subscribed);
    LIST_EACH (queued, &mezzo->blacklist_changes, struct queued_call, link)
        send_blacklist_change(mezzo, queued);
    if (mezzo->outage) {
        AUTO_FREE char *message =
            xasprintf("connected to the master at %s", mezzo->destination.name);
        replace_string(&mezzo->outage, NULL);
        mezzo->on_notice(mezzo, MEZZO_RECONNECTED, message, mezzo->context);
    }
}

static void deliver(void *argument, const SchedulerEvent *event, const Outcome *outcome)
{
    struct mezzo *mezzo = argument;
    if (mezzo->stopping)
        return;
    if (event->subscribed)
        note_subscribed(mezzo, event->subscribed);
    mezzo->outcome = outcome;
    mezzo->on_event(mezzo, event, mezzo->context);
    mezzo->outcome = NULL;
    if (event->error)
        give_up(mezzo, event->error->message);
}

static void on_up(void *argument, const Welcome *welcome UNUSED)
{
    struct mezzo *mezzo = argument;
    driver_connected(mezzo->driver);
}

static void on_frame(void *argument, const Frame *frame)
{
    struct mezzo *mezzo = argument;
    /* An update that is not delivered must not be acknowledged: a successor needs it. */
    if (is_ending(mezzo))
        return;
    const char *notice = frame->body_case == FRAME_BODY_NOTICE ? frame->notice->message : NULL;
    bool is_repeat = text_equal(mezzo->last_notice, notice);
    replace_string(&mezzo->last_notice, notice);
    if (frame->body_case == FRAME_BODY_EVENT)
        driver_receive(mezzo->driver, frame->event);
    else if (notice && !is_repeat)
        mezzo->on_notice(mezzo, MEZZO_WAITING, frame->notice->message, mezzo->context);
    else if (frame->body_case == FRAME_BODY_REFUSAL && driver_is_subscribed(mezzo->driver))
        mezzo->on_notice(mezzo, MEZZO_REFUSED, frame->refusal->message, mezzo->context);
    else if (frame->body_case == FRAME_BODY_REFUSAL)
        master_connection_fail(mezzo->connection, frame->refusal);
}

static void on_down(void *argument, const struct master_connection_failure *failure)
{
    struct mezzo *mezzo = argument;
    driver_disconnected(mezzo->driver);
    if (is_ending(mezzo)) {
        finish(mezzo);
    } else if (master_connection_failure_is_final(failure)) {
        deliver(mezzo, EVENT(ERROR, .error = MSG(SchedulerEventError, .message = failure->message)),
                NULL);
    } else if (!text_equal(mezzo->outage, failure->message)) {
        replace_string(&mezzo->outage, failure->message);
        mezzo->on_notice(mezzo, MEZZO_DISCONNECTED, failure->message, mezzo->context);
    }
}

/* A handler that calls exit() has left for good, and the master need not wait for its return. */
static void say_goodbye_at_exit(void)
{
    if (!running || running_process != getpid())
        return;
    master_connection_send(running->connection, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    master_connection_flush(running->connection);
}

static void register_exit_handler(void)
{
    /* OpenSSL registers its own clean-up first, so that ours runs before it. */
    OPENSSL_init_ssl(0, NULL);
    atexit(say_goodbye_at_exit);
}

int mezzo_run(struct mezzo *mezzo)
{
    static const struct master_connection_handlers handlers = { .on_up = on_up,
                                                                .on_frame = on_frame,
                                                                .on_down = on_down };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (mezzo->connection)
        return error_set(mezzo_thread_error(), "mezzo_run may be called only once");
    if (destination_locate(&mezzo->destination, mezzo->master, mezzo->client_file,
                           mezzo_thread_error()) < 0) {
        destination_free(&mezzo->destination);
        return -1;
    }
    if (mezzo->secret)
        destination_set_credential(&mezzo->destination, mezzo->principal, mezzo->secret);
    if (mezzo->destination.tls)
        pthread_once(&once, register_exit_handler);
    mezzo->connection = master_connection_create(mezzo->base, &mezzo->destination, MAX_BACKOFF_MS,
                                                 &handlers, mezzo);
    running = mezzo;
    running_process = getpid();
    event_base_loop(mezzo->base, EVLOOP_NO_EXIT_ON_EMPTY);
    running = NULL;
    return mezzo->failed ? error_set(mezzo_thread_error(), "%s", mezzo->failure.text) : 0;
}

void mezzo_stop(struct mezzo *mezzo, enum mezzo_ending ending)
{
    int none = 0;
    atomic_compare_exchange_strong(&mezzo->ending, &none,
                                   ending == MEZZO_FAILOVER ? MEZZO_FAILOVER : MEZZO_TEARDOWN);
    eventfd_write(mezzo->wake_fd, 1);
}

/* Copies a message through the decoder that the master uses, so that a mistake is reported here,
 * with the path of its field. */
static void *checked_copy(const void *message, struct arena *arena)
{
    AUTO_BUF struct buf packed = { 0 };
    pb_pack(message, &packed);
    return pb_decode(((const ProtobufCMessage *)message)->descriptor, packed.data, packed.length,
                     SIZE_MAX, arena, mezzo_thread_error());
}

static int enqueue(struct mezzo *mezzo, struct queued_call *queued)
{
    if (!queued->call && !queued->demand && !queued->blacklist_change) {
        free_call(queued);
        return -1;
    }
    pthread_mutex_lock(&mezzo->lock);
    list_append(&mezzo->calls, &queued->link);
    pthread_mutex_unlock(&mezzo->lock);
    if (running == mezzo)
        event_soon(mezzo->wake);
    else
        eventfd_write(mezzo->wake_fd, 1);
    return 0;
}

int mezzo_call(struct mezzo *mezzo, const SchedulerCall *call)
{
    if (!call->has_type || call->type == SCHEDULER_CALL_TYPE_SUBSCRIBE ||
        call->type == SCHEDULER_CALL_TYPE_TEARDOWN)
        return error_set(mezzo_thread_error(),
                         "the call needs has_type and a type, and subscribing and tearing down are "
                         "left to mezzo_run and mezzo_stop");
    struct queued_call *queued = NEW(struct queued_call, .mezzo = mezzo);
    queued->call = checked_copy(call, &queued->arena);
    return enqueue(mezzo, queued);
}

int mezzo_queue_blacklist_change(struct mezzo *mezzo, const Frame *frame)
{
    struct queued_call *queued = NEW(struct queued_call, .mezzo = mezzo);
    queued->blacklist_change = checked_copy(frame, &queued->arena);
    return enqueue(mezzo, queued);
}

int mezzo_queue_demand(struct mezzo *mezzo, const struct resources *size, uint64_t tasks)
{
    struct queued_call *queued = NEW(struct queued_call, .mezzo = mezzo);
    struct resource_list list = resources_to_list(size, REFINED, &queued->arena);
    queued->demand = ARENA_MSG(&queued->arena, Demand);
    PB_APPEND(&queued->arena, queued->demand, wishes,
              ARENA_MSG(&queued->arena, DemandWish, LIST(resources, list), .tasks = tasks));
    return enqueue(mezzo, queued);
}

struct mezzo *mezzo_create(const FrameworkInfo *info, mezzo_event_fn *on_event, void *context)
{
    AUTO_ARENA struct arena arena = { 0 };
    const FrameworkInfo *checked = checked_copy(info, &arena);
    if (!checked)
        return NULL;
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct event_base *base = wake_fd >= 0 ? loop_create() : NULL;
    if (!base) {
        error_set(mezzo_thread_error(), "cannot create an event loop: too many files are open");
        close_if_open(&wake_fd);
        return NULL;
    }
    char instance[UUID_TEXT_SIZE];
    rng_uuid_text(&(struct rng){ .state = random_seed() }, instance);
    struct mezzo *mezzo = NEW(struct mezzo, .on_event = on_event, .on_notice = print_notice,
                              .context = context, .base = base, .wake_fd = wake_fd);
    pthread_mutex_init(&mezzo->lock, NULL);
    mezzo->driver = driver_create(
        checked, instance,
        (struct driver_io){ .context = mezzo, .send = send_frame, .deliver = deliver });
    mezzo->stop_deadline = evtimer_new(base, on_stop_deadline, mezzo);
    mezzo->wake = event_new(base, wake_fd, EV_READ | EV_PERSIST, on_wake, mezzo);
    event_add(mezzo->wake, NULL);
    return mezzo;
}

void mezzo_destroy(struct mezzo *mezzo)
{
    if (!mezzo)
        return;
    master_connection_destroy(mezzo->connection);
    destination_free(&mezzo->destination);
    driver_destroy(mezzo->driver);
    list_append_all(&mezzo->calls, &mezzo->blacklist_changes);
    LIST_DRAIN (queued, &mezzo->calls, struct queued_call, link)
        free_call(queued);
    event_free(mezzo->wake);
    event_free(mezzo->stop_deadline);
    event_base_free(mezzo->base);
    close(mezzo->wake_fd);
    pthread_mutex_destroy(&mezzo->lock);
    free(mezzo->master);
    free(mezzo->client_file);
    free(mezzo->principal);
    free(mezzo->secret);
    free(mezzo->outage);
    free(mezzo->last_notice);
    free(mezzo);
}

void mezzo_set_master(struct mezzo *mezzo, const char *master)
{
    replace_string(&mezzo->master, master);
}

void mezzo_set_client_file(struct mezzo *mezzo, const char *path)
{
    replace_string(&mezzo->client_file, path);
}

void mezzo_use_credential(struct mezzo *mezzo, const char *principal, const char *secret)
{
    replace_string(&mezzo->principal, principal);
    replace_string(&mezzo->secret, secret);
}

void mezzo_attach(struct mezzo *mezzo, const Attachment *attachment)
{
    driver_attach(mezzo->driver, attachment);
    driver_use_explicit_acknowledgements(mezzo->driver);
}

void mezzo_use_constraints(struct mezzo *mezzo, const SchedulerOfferConstraints *constraints)
{
    driver_use_constraints(mezzo->driver, constraints);
}

void mezzo_set_notice_handler(struct mezzo *mezzo, mezzo_notice_fn *on_notice)
{
    mezzo->on_notice = on_notice ? on_notice : print_notice;
}

void mezzo_set_explicit_acknowledgements(struct mezzo *mezzo)
{
    driver_use_explicit_acknowledgements(mezzo->driver);
}

struct event_base *mezzo_event_base(struct mezzo *mezzo)
{
    return mezzo->base;
}

struct master_connection *mezzo_connection(struct mezzo *mezzo)
{
    return mezzo->connection;
}

const Outcome *mezzo_outcome(const struct mezzo *mezzo)
{
    return mezzo->outcome;
}
