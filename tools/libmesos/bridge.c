#include "tools/libmesos/bridge.h"

#include <assert.h>
#include <signal.h>

enum { LOCAL_REFERENCES = 64, FLUSH_S = 6, ERROR_WAIT_S = 2 };

static void unlock(struct bridge **bridge)
{
    pthread_cond_broadcast(&(*bridge)->changed);
    pthread_mutex_unlock(&(*bridge)->lock);
}

/* Holds the lock to the end of the block, and then wakes whoever waits for a change. */
#define LOCK(bridge_)                     \
    pthread_mutex_lock(&(bridge_)->lock); \
    AUTO(unlock) struct bridge *locked UNUSED = (bridge_)

static void free_item(struct inbox_item *item)
{
    list_remove(&item->link);
    pb_free(item->event);
    free(item->text);
    free(item);
}

static struct inbox_item *take_item(struct bridge *bridge)
{
    LOCK(bridge);
    while (!bridge->inbox.count && !bridge->is_closing)
        pthread_cond_wait(&bridge->changed, &bridge->lock);
    struct inbox_item *item =
        bridge->is_closing ? NULL : LIST_HEAD_OF(&bridge->inbox, struct inbox_item, link);
    if (item)
        list_remove(&item->link);
    return item;
}

static void note_error_delivered(struct bridge *bridge)
{
    LOCK(bridge);
    assert(bridge->undelivered_errors > 0);
    bridge->undelivered_errors--;
}

static void deliver(struct bridge *bridge, JNIEnv *env, const struct inbox_item *item)
{
    bool is_error = item->kind == INBOX_ERROR;
    enum driver_state state = bridge_state(bridge);
    bool is_wanted = is_error ? state != DRIVER_STOPPED : state == DRIVER_RUNNING;
    if (!is_wanted || (*env)->PushLocalFrame(env, LOCAL_REFERENCES) < 0)
        return;
    if (is_error)
        bridge_abort(bridge);
    jobject driver = (*env)->NewLocalRef(env, bridge->driver);
    if (driver)
        bridge->hooks->call_back(bridge, env, driver, item);
    /* Spark would go on waiting after a bare abort, so an error follows. */
    if (java_failed(env) && state == DRIVER_RUNNING) {
        (*env)->ExceptionDescribe(env);
        if (!is_error)
            bridge_post_error(bridge,
                              "the driver was aborted, because a callback threw an exception");
        bridge_abort(bridge);
    }
    (*env)->ExceptionClear(env);
    (*env)->PopLocalFrame(env, NULL);
}

static void *make_callbacks(void *argument)
{
    struct bridge *bridge = argument;
    JNIEnv *env = java_attach("mezzo-callbacks");
    if (!env)
        return NULL;
    for (struct inbox_item *item = take_item(bridge); item; item = take_item(bridge)) {
        deliver(bridge, env, item);
        if (item->kind == INBOX_ERROR)
            note_error_delivered(bridge);
        free_item(item);
    }
    java_detach();
    return NULL;
}

static void *run_network(void *argument)
{
    struct bridge *bridge = argument;
    /* The JVM handles signals on its own threads, and a SIGPIPE here must not end the process. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    bridge->hooks->run_network(bridge);
    LOCK(bridge);
    bridge->network_is_done = true;
    return NULL;
}

void bridge_init(struct bridge *bridge, const struct bridge_hooks *hooks, JNIEnv *env,
                 jobject driver)
{
    *bridge = (struct bridge){ .hooks = hooks,
                               .driver = (*env)->NewWeakGlobalRef(env, driver),
                               .state = DRIVER_NOT_STARTED };
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&bridge->changed, &monotonic);
    pthread_mutex_init(&bridge->lock, NULL);
}

static void close_inbox(struct bridge *bridge)
{
    LOCK(bridge);
    bridge->is_closing = true;
}

void bridge_free(struct bridge *bridge, JNIEnv *env)
{
    close_inbox(bridge);
    if (bridge->has_threads) {
        pthread_join(bridge->callback_thread, NULL);
        pthread_join(bridge->network_thread, NULL);
    }
    LIST_DRAIN (item, &bridge->inbox, struct inbox_item, link)
        free_item(item);
    (*env)->DeleteWeakGlobalRef(env, bridge->driver);
    pthread_cond_destroy(&bridge->changed);
    pthread_mutex_destroy(&bridge->lock);
}

enum driver_state bridge_start(struct bridge *bridge)
{
    LOCK(bridge);
    if (bridge->state != DRIVER_NOT_STARTED)
        return bridge->state;
    bool has_callback_thread =
        pthread_create(&bridge->callback_thread, NULL, make_callbacks, bridge) == 0;
    bridge->has_threads = has_callback_thread &&
                          pthread_create(&bridge->network_thread, NULL, run_network, bridge) == 0;
    bridge->state = bridge->has_threads ? DRIVER_RUNNING : DRIVER_ABORTED;
    if (bridge->has_threads)
        return bridge->state;
    java_tell_user("the driver cannot start: no more threads can be created");
    bridge->is_closing = true;
    if (has_callback_thread)
        pthread_detach(bridge->callback_thread);
    return bridge->state;
}

enum driver_state bridge_state(struct bridge *bridge)
{
    pthread_mutex_lock(&bridge->lock);
    enum driver_state state = bridge->state;
    pthread_mutex_unlock(&bridge->lock);
    return state;
}

/* Returns the earlier state. */
static enum driver_state advance_state(struct bridge *bridge, enum driver_state next)
{
    LOCK(bridge);
    enum driver_state state = bridge->state;
    if (state != DRIVER_NOT_STARTED && state < next)
        bridge->state = next;
    return state;
}

enum driver_state bridge_abort(struct bridge *bridge)
{
    enum driver_state state = advance_state(bridge, DRIVER_ABORTED);
    if (state == DRIVER_RUNNING && bridge->hooks->on_abort)
        bridge->hooks->on_abort(bridge);
    return state == DRIVER_RUNNING ? DRIVER_ABORTED : state;
}

enum driver_state bridge_stop(struct bridge *bridge)
{
    return advance_state(bridge, DRIVER_STOPPED);
}

static struct timespec seconds_from_now(int seconds)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    time.tv_sec += seconds;
    return time;
}

static enum driver_state await_end(struct bridge *bridge)
{
    LOCK(bridge);
    while (bridge->state == DRIVER_RUNNING)
        pthread_cond_wait(&bridge->changed, &bridge->lock);
    enum driver_state state = bridge->state;
    /* The caller is likely to exit, and the framework should first have had its `error`. */
    struct timespec deadline = seconds_from_now(ERROR_WAIT_S);
    while (bridge->undelivered_errors &&
           pthread_cond_timedwait(&bridge->changed, &bridge->lock, &deadline) == 0)
        continue;
    return state;
}

void bridge_await_network(struct bridge *bridge)
{
    struct timespec deadline = seconds_from_now(FLUSH_S);
    LOCK(bridge);
    while (bridge->has_threads && !bridge->network_is_done &&
           pthread_cond_timedwait(&bridge->changed, &bridge->lock, &deadline) == 0)
        continue;
}

enum driver_state bridge_join(struct bridge *bridge)
{
    enum driver_state state = await_end(bridge);
    if (state == DRIVER_STOPPED)
        bridge_await_network(bridge);
    return state;
}

static void post(struct bridge *bridge, struct inbox_item *item)
{
    LOCK(bridge);
    if (item->kind == INBOX_ERROR)
        bridge->undelivered_errors++;
    list_append(&bridge->inbox, &item->link);
}

void bridge_post(struct bridge *bridge, enum inbox_kind kind, const void *event)
{
    post(bridge, NEW(struct inbox_item, .kind = kind, .event = pb_clone(event, NULL)));
}

void bridge_post_error(struct bridge *bridge, const char *text)
{
    post(bridge, NEW(struct inbox_item, .kind = INBOX_ERROR, .text = xstrdup(text)));
}
