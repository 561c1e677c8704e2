#include "common/loop/worker.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct worker {
    struct event_base *base;
    struct event *on_finished;    /* set once the thread runs */
    struct event *without_thread; /* runs the items on the loop if the thread cannot start */
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t has_work;
    struct list waiting;
    struct list finished;
    bool stopping;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    int signal_fd = event_get_fd(worker->on_finished);
    pthread_mutex_lock(&worker->lock);
    while (worker->waiting.count || !worker->stopping) {
        struct work_item *item = LIST_HEAD_OF(&worker->waiting, struct work_item, link);
        if (!item) {
            pthread_cond_wait(&worker->has_work, &worker->lock);
            continue;
        }
        list_remove(&item->link);
        pthread_mutex_unlock(&worker->lock);
        item->run(item);
        pthread_mutex_lock(&worker->lock);
        list_append(&worker->finished, &item->link);
        if (worker->finished.count == 1) {
            pthread_mutex_unlock(&worker->lock);
            eventfd_write(signal_fd, 1);
            pthread_mutex_lock(&worker->lock);
        }
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void complete_items(struct worker *worker)
{
    struct list finished = { 0 };
    pthread_mutex_lock(&worker->lock);
    list_append_all(&finished, &worker->finished);
    pthread_mutex_unlock(&worker->lock);
    LIST_DRAIN (item, &finished, struct work_item, link) {
        list_remove(&item->link);
        item->done(item);
    }
}

static void on_finished(evutil_socket_t fd, short what UNUSED, void *worker)
{
    eventfd_t count;
    eventfd_read(fd, &count);
    complete_items(worker);
}

static bool start_thread(struct worker *worker)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return false;
    worker->on_finished = event_new(worker->base, fd, EV_READ | EV_PERSIST, on_finished, worker);

    /* Signals belong to the loop's thread. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&worker->thread, NULL, work, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        event_add(worker->on_finished, NULL);
        return true;
    }
    event_free(worker->on_finished);
    worker->on_finished = NULL;
    close(fd);
    return false;
}

static void run_on_loop(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct worker *worker = argument;
    while (!worker->on_finished && worker->waiting.first) {
        struct work_item *item = LIST_HEAD_OF(&worker->waiting, struct work_item, link);
        list_remove(&item->link);
        item->run(item);
        item->done(item);
    }
}

struct worker *worker_create(struct event_base *base)
{
    struct worker *worker = NEW(struct worker, .base = base);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->has_work, NULL);
    worker->without_thread = evtimer_new(base, run_on_loop, worker);
    return worker;
}

void worker_submit(struct worker *worker, struct work_item *item)
{
    pthread_mutex_lock(&worker->lock);
    list_append(&worker->waiting, &item->link);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
    /* On a machine out of threads or descriptors, slow is better than stuck. */
    if (!worker->on_finished && !worker->stopping && !start_thread(worker))
        event_active(worker->without_thread, EV_TIMEOUT, 0);
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
    if (worker->on_finished) {
        int fd = event_get_fd(worker->on_finished);
        pthread_join(worker->thread, NULL);
        event_free(worker->on_finished);
        worker->on_finished = NULL;
        close(fd);
    }
    complete_items(worker);
    run_on_loop(-1, 0, worker);
    event_free(worker->without_thread);
    pthread_cond_destroy(&worker->has_work);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}
