#include "tools/masterctl/run/scheduler.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "tools/masterctl/lib/ctl.h"
#include "tools/masterctl/run/stdin_reader.h"

/* What does not fit in an offer now never will, and the master offers the agent again when it has
 * more. */
#define REFUSE_UNFIT_S 3600.0
#define REFUSE_BRIEFLY_S 0.1

enum {
    TICK_MS = 200,
    ASK_WHY_MS = SECOND_MS,
    MAX_PER_OFFER = 1000,
    /* A slow reader slows the launches too, or ended tasks would fill their agents' disks. */
    MAX_DRAINING = 1000,
    MAX_DRAINING_BYTES = 256 * MIB,
    MOST_SPOOLED_BYTES = 32 * MIB, /* the most that one task is taken to have left there */
    /* A retry waits for a host where it has not failed: for the first time if it knows of such a
     * host, and otherwise for the second. */
    AVOID_MS = 10 * SECOND_MS,
    AVOID_LAST_HOST_MS = SECOND_MS
};

/* The names belong to the scheduler's `hosts`. A set is never changed once it is made. */
struct host_set {
    const char **names;
    size_t count;
};

struct task {
    struct scheduler *scheduler;
    uint64_t index;
    unsigned attempt;
    int64_t failures;
    struct host_set failed_on;
    int64_t failed_ms;
    char *id;
    char *host;
    bool is_running;
    bool has_ended;
    bool is_retried;
    TaskStatus *end; /* acknowledged after its output, which the agent keeps until then */
    char *failure;   /* for a single task; printed after its output */
    struct tail *tail;
    bool output_done;
    char *missing;         /* why some of its output is missing */
    uint64_t output_bytes; /* that it is known to have written */
    uint64_t copied_bytes;
    struct link link;
};

static bool is_array(const struct scheduler *scheduler)
{
    return scheduler->progress.total > 1;
}

static bool has_waiting(const struct scheduler *scheduler)
{
    return !scheduler->stopped_launching &&
           (scheduler->relaunches.count || scheduler->next_index < scheduler->progress.total);
}

/* Tells the master how many tasks are waiting, so that offers hold just what is needed. */
static void send_demand(struct scheduler *scheduler)
{
    uint64_t waiting =
        scheduler->relaunches.count + scheduler->progress.total - scheduler->next_index;
    mezzo_queue_demand(scheduler->mezzo, &scheduler->size,
                       scheduler->stopped_launching ? 0 : waiting);
}

static void stop_if_done(struct scheduler *scheduler)
{
    if (!has_waiting(scheduler) && !scheduler->tasks.count)
        mezzo_stop(scheduler->mezzo, MEZZO_TEARDOWN);
}

static void set_suppressed(struct scheduler *scheduler, bool suppressed)
{
    if (suppressed && !scheduler->suppressed)
        mezzo_suppress(scheduler->mezzo);
    else if (!suppressed && scheduler->suppressed)
        mezzo_revive(scheduler->mezzo);
    scheduler->suppressed = suppressed;
}

static void stop_launching(struct scheduler *scheduler)
{
    scheduler->stopped_launching = true;
    set_suppressed(scheduler, true);
    send_demand(scheduler);
}

static void destroy_task(struct task *task)
{
    list_remove(&task->link);
    free(task->id);
    free(task->host);
    free(task->failure);
    free(task->missing);
    pb_free(task->end);
    free(task->failed_on.names);
    free(task);
}

/* ---- Ending */

static uint64_t spooled_bytes(const struct task *task)
{
    return MIN(task->output_bytes, (uint64_t)MOST_SPOOLED_BYTES);
}

/* An attempt that is replaced by another is not part of the result. */
static void check_output(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    if (!task->missing && task->copied_bytes < task->output_bytes && !scheduler->cannot_write)
        task->missing =
            xasprintf("%s of it did not reach us",
                      format_size((int64_t)(task->output_bytes - task->copied_bytes)).text);
    if (!task->missing)
        return;
    progress_error(&scheduler->progress, "some output of %s is missing: %s", task->id,
                   task->missing);
    scheduler->lacks_output |= !task->is_retried;
}

static void retire(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    if (task->failure)
        progress_error(&scheduler->progress, "%s", task->failure);
    check_output(task);
    mezzo_acknowledge(scheduler->mezzo, task->end);
    assert(task->has_ended && scheduler->draining > 0);
    scheduler->draining--;
    scheduler->draining_bytes -= spooled_bytes(task);
    map_remove(&scheduler->tasks, task->id);
    destroy_task(task);
    stop_if_done(scheduler);
}

#define NAME_OF(of) MSG(TaskName, .task = (of)->id, .framework_id = (of)->scheduler->framework_id)

static void watch(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    list_append(&scheduler->watched, &task->link);
    task->tail = tail_start(scheduler->tails, NAME_OF(task),
                            task->has_ended ? TAIL_UNTIL_END : TAIL_KEEP_TRYING, task);
}

static void on_output_missing(void *argument, const char *why)
{
    struct task *task = argument;
    replace_string(&task->missing, why);
}

static void on_output_done(void *argument, uint64_t bytes)
{
    struct task *task = argument;
    task->tail = NULL;
    task->output_done = true;
    task->copied_bytes = bytes;
    if (task->has_ended)
        retire(task);
}

static void record_end(struct task *task, const TaskStatus *status)
{
    struct scheduler *scheduler = task->scheduler;
    const char *message = text_or(status->message, task_state_name(status->state));
    const Outcome *outcome = mezzo_outcome(scheduler->mezzo);
    int exit_status = mezzo_exit_status(scheduler->mezzo);
    bool has_remark = outcome && outcome->with_remark;
    if (status->state == TASK_FINISHED) {
        if (has_remark)
            progress_note(&scheduler->progress, "%s on %s: %s", task->id, task->host, message);
        scheduler->progress.finished++;
        return;
    }
    progress_failure(&scheduler->progress, task->index, task->id, task->host, message);
    /* Once the reader has left, the kill that we asked for is not worth reporting. */
    if (is_array(scheduler) || (scheduler->cannot_write && status->state == TASK_KILLED))
        return;
    /* A command that merely exits with a code speaks for itself, as it would in a shell. */
    if (status->state != TASK_FAILED || status->has_reason || has_remark || !outcome ||
        !outcome->has_exit_code)
        task->failure = xasprintf("%s on %s ended as %s: %s", task->id, task->host,
                                  task_state_name(status->state), message);
    if (exit_status > 0 || !scheduler->exit_code)
        scheduler->exit_code = exit_status > 0 ? exit_status : EXIT_FAILURE;
}

/* The next attempt gets a new id, so that no late update about one attempt can be taken for the
 * next. */
static void launch_again(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    task->attempt++;
    list_append(&scheduler->relaunches, &task->link);
    send_demand(scheduler);
    /* The state is set to its opposite first, so that a call is sent, and filters are cleared, in
     * any case. */
    scheduler->suppressed = has_waiting(scheduler);
    set_suppressed(scheduler, !has_waiting(scheduler));
    stop_if_done(scheduler);
}

/* A task is not retried if somebody meant to end it, or if it would end in the same way
 * anywhere. */
static bool deserves_retry(const struct task *task, const TaskStatus *status)
{
    bool has_reason = status->has_reason;
    if (task->failures >= task->scheduler->retries || task->scheduler->stopped_launching)
        return false;
    if (status->state == TASK_KILLED)
        return has_reason && status->reason == REASON_AGENT_DRAINING;
    return status->state != TASK_FINISHED && status->state != TASK_ERROR &&
           !(has_reason && status->reason == REASON_CONTAINER_LIMITATION_MEMORY);
}

static bool has_failed_on(const struct task *task, const char *hostname)
{
    for (size_t i = 0; i < task->failed_on.count; i++) {
        if (text_equal(task->failed_on.names[i], hostname))
            return true;
    }
    return false;
}

/* Returns the hosts where the task had failed before, with the one where it has failed now. */
static struct host_set with_own_host(const struct task *task)
{
    struct host_set set = { .names = xcalloc(task->failed_on.count + 1, sizeof(*set.names)) };
    for (size_t i = 0; i < task->failed_on.count; i++)
        set.names[set.count++] = task->failed_on.names[i];
    const char *own = map_get(&task->scheduler->hosts, task->host);
    assert(own); /* with retries, each offer's host is noted */
    if (!has_failed_on(task, own))
        set.names[set.count++] = own;
    return set;
}

/* The retry is a task of its own, because the output of this attempt may still be on its way. */
static void retry(const struct task *task, const TaskStatus *status)
{
    struct scheduler *scheduler = task->scheduler;
    struct task *next = NEW(struct task, .scheduler = scheduler, .index = task->index,
                            .attempt = task->attempt, .failures = task->failures + 1,
                            .failed_on = with_own_host(task), .failed_ms = clock_monotonic_ms());
    scheduler->progress.retried++;
    if (!is_array(scheduler))
        progress_note(&scheduler->progress, "%s failed on %s: %s; retry %" PRId64 " of %" PRId64,
                      task->id, task->host,
                      text_or(status->message, task_state_name(status->state)), next->failures,
                      scheduler->retries);
    launch_again(next);
}

static void retry_or_record(struct task *task, const TaskStatus *status)
{
    struct scheduler *scheduler = task->scheduler;
    bool input_is_whole =
        !scheduler->stdin_sender ||
        stdin_sender_stop(scheduler->stdin_sender, mezzo_outcome(scheduler->mezzo));
    bool may_retry = deserves_retry(task, status);
    task->is_retried = may_retry && input_is_whole;
    if (task->is_retried)
        retry(task, status);
    else
        record_end(task, status);
    if (may_retry && !input_is_whole)
        progress_error(&scheduler->progress,
                       "%s is not retried, since it may have read some of the input already",
                       task->id);
    /* The next task would be as invalid as this one. */
    if (status->state == TASK_ERROR)
        stop_launching(scheduler);
}

static void end_task(struct task *task, const TaskStatus *status)
{
    struct scheduler *scheduler = task->scheduler;
    const Outcome *outcome = mezzo_outcome(scheduler->mezzo);
    scheduler->progress.running--;
    if (mezzo_never_started(scheduler->mezzo) && status->state != TASK_ERROR && !task->is_running) {
        mezzo_acknowledge(scheduler->mezzo, status);
        map_remove(&scheduler->tasks, task->id);
        launch_again(task);
        return;
    }
    task->has_ended = true;
    task->end = pb_clone(status, NULL);
    task->output_bytes = outcome ? outcome->output_bytes : 0;
    scheduler->draining++;
    scheduler->draining_bytes += spooled_bytes(task);
    retry_or_record(task, status);
    bool may_have_output = outcome && outcome->has_output_bytes
                               ? outcome->output_bytes > 0
                               : task->is_running || mezzo_exit_status(scheduler->mezzo) >= 0;
    if (task->tail)
        tail_set_mode(task->tail, TAIL_UNTIL_END);
    else if (may_have_output && !task->output_done)
        watch(task);
    else
        retire(task);
}

static void begin_task(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    task->is_running = true;
    /* An array's tasks wait for the next tick: most short ones then need one read, or none. */
    if (!is_array(scheduler))
        watch(task);
    if (scheduler->stdin_sender)
        stdin_sender_start(scheduler->stdin_sender, NAME_OF(task));
}

static void on_update(struct scheduler *scheduler, const TaskStatus *status)
{
    struct task *task = map_get(&scheduler->tasks, status->task_id->value);
    if (!task || !task_state_is_terminal(status->state)) {
        mezzo_acknowledge(scheduler->mezzo, status);
        if (task && !task->has_ended && status->state == TASK_RUNNING && !task->is_running)
            begin_task(task);
    } else if (!task->has_ended) {
        end_task(task, status);
    } else if (status->has_uuid) {
        pb_free(task->end);
        task->end = pb_clone(status, NULL);
    }
}

/* ---- Launching */

static void note_host(struct scheduler *scheduler, const char *hostname)
{
    if (!scheduler->retries || map_get(&scheduler->hosts, hostname))
        return;
    char *copy = arena_strdup(&scheduler->host_names, hostname);
    map_put(&scheduler->hosts, copy, copy);
}

/* Returns NULL if every waiting task would rather go to another host. */
static struct task *choose_task(struct scheduler *scheduler, const Offer *offer)
{
    LIST_EACH (task, &scheduler->relaunches, struct task, link) {
        bool has_untried_host = task->failed_on.count < scheduler->hosts.count;
        if (!has_failed_on(task, offer->hostname) ||
            clock_monotonic_ms() - task->failed_ms >=
                (has_untried_host ? AVOID_MS : AVOID_LAST_HOST_MS))
            return task;
    }
    if (scheduler->next_index >= scheduler->progress.total)
        return NULL;
    struct task *fresh = NEW(struct task, .scheduler = scheduler, .index = scheduler->next_index);
    scheduler->next_index++;
    return fresh;
}

static void assign(struct task *task, const Offer *offer)
{
    struct scheduler *scheduler = task->scheduler;
    struct buf id = { 0 };
    buf_puts(&id, scheduler->id_prefix);
    if (is_array(scheduler))
        buf_printf(&id, ".%" PRIu64, task->index);
    if (task->attempt)
        buf_printf(&id, "-try%u", task->attempt + 1);
    free(task->id);
    task->id = buf_take(&id);
    replace_string(&task->host, offer->hostname);
    map_put(&scheduler->tasks, task->id, task);
    list_append(&scheduler->unwatched, &task->link);
    scheduler->progress.running++;
}

/* An offered volume still has the path and the mode that it was created with. */
static void place_volumes(struct resource_list list, const struct resources *wanted)
{
    for (size_t i = 0; i < list.count; i++) {
        ResourceDiskInfo *disk = list.items[i]->disk;
        for (size_t j = 0; disk && disk->persistence && j < wanted->count; j++) {
            const struct resource_kind *kind = wanted->items[j].kind;
            if (resource_kind_volume(kind) &&
                text_equal(resource_kind_volume(kind)->id, disk->persistence->id))
                disk->volume = resource_kind_disk(kind)->volume;
        }
    }
}

static TaskInfo *describe(const struct task *task, const Offer *offer,
                          const struct resources *resources, struct arena *arena)
{
    TaskInfo *info = pb_clone(task->scheduler->task, arena);
    struct resource_list list = resources_to_list(resources, REFINED, arena);
    place_volumes(list, &task->scheduler->size);
    info->task_id->value = task->id;
    info->agent_id = offer->agent_id;
    info->resources = list.items;
    info->n_resources = list.count;
    info->command->environment->variables[0]->value = arena_printf(arena, "%" PRIu64, task->index);
    return info;
}

/* One task's attempts take turns, so that their outputs do not mix. */
static bool may_launch(const struct scheduler *scheduler)
{
    return has_waiting(scheduler) &&
           scheduler->draining < (is_array(scheduler) ? MAX_DRAINING : 1) &&
           scheduler->draining_bytes < MAX_DRAINING_BYTES;
}

static void on_offer(struct scheduler *scheduler, const Offer *offer)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources left = resources_of_list(RESOURCES_OF(offer, resources));
    TaskInfo **infos = NULL;
    size_t count = 0;
    note_host(scheduler, offer->hostname);
    while (may_launch(scheduler) && count < MAX_PER_OFFER &&
           resources_fit(&left, &scheduler->size)) {
        AUTO_RESOURCES struct resources taken = { 0 };
        struct task *task = choose_task(scheduler, offer);
        if (!task)
            break;
        resources_take(&left, &scheduler->size, 1, &taken);
        assign(task, offer);
        ARENA_APPEND(&arena, infos, count, describe(task, offer, &taken, &arena));
    }
    double refuse_s = resources_fit(&left, &scheduler->size) ? REFUSE_BRIEFLY_S : REFUSE_UNFIT_S;
    set_suppressed(scheduler, !has_waiting(scheduler));
    if (count)
        scheduler->last_launch_ms = clock_monotonic_ms();
    if (mezzo_launch(scheduler->mezzo, offer, infos, count, refuse_s) < 0) {
        progress_error(&scheduler->progress, "%s", mezzo_error());
        scheduler->exit_code = EXIT_FAILURE;
        mezzo_stop(scheduler->mezzo, MEZZO_TEARDOWN);
    }
}

/* ---- Waiting */

static void on_explanation(void *argument, const Frame *answer)
{
    struct scheduler *scheduler = argument;
    scheduler->is_asking_why = false;
    if (!answer || answer->body_case != FRAME_BODY_EXPLANATION || !has_waiting(scheduler))
        return;
    const char *reason = answer->explanation->message;
    bool is_stalled = clock_monotonic_ms() - scheduler->last_launch_ms >= ASK_WHY_MS;
    /* While it waits behind its own tasks, the numbers in the reason keep changing, but the reason
     * does not. */
    bool has_changed = !scheduler->last_reason || (!scheduler->progress.running &&
                                                   !text_equal(scheduler->last_reason, reason));
    if (answer->explanation->never_fits) {
        progress_error(&scheduler->progress, "%s", reason);
        scheduler->exit_code = EXIT_FAILURE;
        stop_launching(scheduler);
        stop_if_done(scheduler);
    } else if (is_stalled && has_changed) {
        replace_string(&scheduler->last_reason, reason);
        const struct task *next = LIST_HEAD_OF(&scheduler->relaunches, struct task, link);
        progress_note(&scheduler->progress, "waiting for %s%s",
                      next && next->failures ? "a host where it has not failed, with " : "",
                      reason);
    }
}

static void ask_why(struct scheduler *scheduler)
{
    struct master_connection *connection = mezzo_connection(scheduler->mezzo);
    if (scheduler->is_asking_why || !may_launch(scheduler) || !master_connection_is_up(connection))
        return;
    scheduler->is_asking_why = true;
    scheduler->last_asked_ms = clock_monotonic_ms();
    master_connection_request(
        connection,
        FRAME(EXPLAIN, .explain = MSG(Explain, .framework_id = scheduler->framework_id)),
        on_explanation, scheduler);
}

void scheduler_look_for_input(struct scheduler *scheduler)
{
    if (!scheduler->ignores_input || !stdin_reader_has_data())
        return;
    scheduler->ignores_input = false;
    progress_error(&scheduler->progress, "input is waiting, but the tasks of an array get none; "
                                         "--no-stdin says that this is meant");
}

static void on_tick(CALLBACK_OF(argument))
{
    struct scheduler *scheduler = argument;
    LIST_EACH (task, &scheduler->unwatched, struct task, link) {
        if (task->is_running)
            watch(task);
    }
    scheduler_look_for_input(scheduler);
    /* Asking costs the master a look at every agent, so it becomes rarer as the wait goes on. */
    int64_t now_ms = clock_monotonic_ms();
    int64_t waited_ms = now_ms - scheduler->last_launch_ms;
    if (waited_ms >= ASK_WHY_MS &&
        now_ms - scheduler->last_asked_ms >= MIN(MAX(waited_ms / 4, ASK_WHY_MS), MINUTE_MS))
        ask_why(scheduler);
    if (!tail_group_is_writing(scheduler->tails))
        progress_show(&scheduler->progress);
    event_after(scheduler->tick, TICK_MS);
}

static void clear_line(void *argument)
{
    struct scheduler *scheduler = argument;
    progress_clear_line(&scheduler->progress);
}

static void on_delay(void *argument, const char *why)
{
    struct scheduler *scheduler = argument;
    progress_error(&scheduler->progress, "waiting for output: %s", why);
}

static void on_write_failed(void *argument, int problem)
{
    struct scheduler *scheduler = argument;
    if (problem != EPIPE && !scheduler->exit_code)
        progress_error(&scheduler->progress, "cannot write the output: %s", strerror(problem));
    scheduler->cannot_write = true;
    scheduler_cancel(scheduler, problem == EPIPE ? SIGNAL_EXIT_BASE + SIGPIPE : EXIT_FAILURE);
}

static void on_input_failed(void *argument, const char *why)
{
    struct scheduler *scheduler = argument;
    if (!scheduler->is_cancelled)
        progress_error(&scheduler->progress, "%s", why);
    scheduler_cancel(scheduler, EXIT_FAILURE);
}

static void on_subscribed(struct scheduler *scheduler, const SchedulerEventSubscribed *subscribed)
{
    static const struct tail_handlers handlers = { .on_missing = on_output_missing,
                                                   .on_done = on_output_done,
                                                   .on_delay = on_delay,
                                                   .before_write = clear_line,
                                                   .on_write_failed = on_write_failed };
    struct event_base *base = mezzo_event_base(scheduler->mezzo);
    if (scheduler->framework_id) {
        tail_group_note_outage(scheduler->tails);
        return;
    }
    scheduler->framework_id = xstrdup(subscribed->framework_id->value);
    scheduler->progress.started_ms = scheduler->last_launch_ms = clock_monotonic_ms();
    scheduler->tails = tail_group_create(
        base, mezzo_connection(scheduler->mezzo),
        is_array(scheduler) ? TAIL_STYLE_WHOLE_LINES : TAIL_STYLE_RAW, &handlers, scheduler);
    scheduler->progress.tails = scheduler->tails;
    if (scheduler->has_input)
        scheduler->stdin_sender = stdin_sender_create(base, mezzo_connection(scheduler->mezzo),
                                                      on_input_failed, scheduler);
    scheduler->tick = evtimer_new(base, on_tick, scheduler);
    event_after(scheduler->tick, TICK_MS);
    ask_why(scheduler);
}

void scheduler_start(struct scheduler *scheduler)
{
    mezzo_attach(scheduler->mezzo, MSG(Attachment, SET(has_input, scheduler->has_input)));
    send_demand(scheduler);
}

void scheduler_on_event(struct mezzo *mezzo UNUSED, const SchedulerEvent *event, void *scheduler)
{
    if (event->subscribed)
        on_subscribed(scheduler, event->subscribed);
    if (event->update)
        on_update(scheduler, event->update->status);
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        on_offer(scheduler, event->offers->offers[i]);
}

void scheduler_on_notice(struct mezzo *mezzo, enum mezzo_notice notice, const char *message,
                         void *argument)
{
    struct scheduler *scheduler = argument;
    if (notice == MEZZO_DISCONNECTED && !scheduler->framework_id) {
        progress_error(&scheduler->progress, "%s", message);
        scheduler->exit_code = EXIT_FAILURE;
        mezzo_stop(mezzo, MEZZO_TEARDOWN);
    } else if (notice == MEZZO_DISCONNECTED) {
        progress_note(
            &scheduler->progress,
            "%s; tasks keep running, and the master waits ten minutes for this connection "
            "to return",
            message);
    } else if (notice == MEZZO_REFUSED) {
        progress_error(&scheduler->progress, "%s", message);
    } else {
        progress_note(&scheduler->progress, "%s", message);
    }
}

void scheduler_cancel(struct scheduler *scheduler, int exit_code)
{
    if (scheduler->is_cancelled)
        return;
    scheduler->is_cancelled = true;
    stop_launching(scheduler);
    scheduler->exit_code = exit_code;
    const struct list *lists[] = { &scheduler->unwatched, &scheduler->watched };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH (task, lists[i], struct task, link) {
            if (!task->has_ended)
                mezzo_kill(scheduler->mezzo, task->id);
        }
    }
    stop_if_done(scheduler);
}

void scheduler_free(struct scheduler *scheduler)
{
    tail_group_destroy(scheduler->tails);
    scheduler->progress.tails = NULL;
    stdin_sender_destroy(scheduler->stdin_sender);
    event_destroy(scheduler->tick);
    list_append_all(&scheduler->relaunches, &scheduler->unwatched);
    list_append_all(&scheduler->relaunches, &scheduler->watched);
    LIST_DRAIN (task, &scheduler->relaunches, struct task, link)
        destroy_task(task);
    map_free(&scheduler->tasks);
    resources_free(&scheduler->size);
    free(scheduler->framework_id);
    map_free(&scheduler->hosts);
    arena_free(&scheduler->host_names);
    free(scheduler->last_reason);
}
