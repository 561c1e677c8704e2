#include "tools/masterctl/run/scheduler.h"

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

struct batch_task {
    struct batch *batch;
    uint64_t index;
    unsigned attempt;
    int64_t failures;
    struct buf failed_on;
    size_t failed_hosts;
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

static bool is_array(const struct batch *batch)
{
    return batch->report.total > 1;
}

static bool has_waiting(const struct batch *batch)
{
    return !batch->stopped_launching &&
           (batch->again.count || batch->next_index < batch->report.total);
}

/* Tells the master how many tasks are waiting, so that offers hold just what is needed. */
static void state_demand(struct batch *batch)
{
    uint64_t waiting = batch->again.count + batch->report.total - batch->next_index;
    mezzo_queue_demand(batch->mezzo, &batch->size, batch->stopped_launching ? 0 : waiting);
}

static void stop_if_done(struct batch *batch)
{
    if (!has_waiting(batch) && !batch->tasks.count)
        mezzo_stop(batch->mezzo, MEZZO_TEARDOWN);
}

static void set_suppressed(struct batch *batch, bool suppressed)
{
    if (batch->suppressed != suppressed)
        (suppressed ? mezzo_suppress : mezzo_revive)(batch->mezzo);
    batch->suppressed = suppressed;
}

static void stop_launching(struct batch *batch)
{
    batch->stopped_launching = true;
    set_suppressed(batch, true);
    state_demand(batch);
}

static void destroy_task(struct batch_task *task)
{
    list_remove(&task->link);
    free(task->id);
    free(task->host);
    free(task->failure);
    free(task->missing);
    pb_free(task->end);
    buf_free(&task->failed_on);
    free(task);
}

/* ---- Ending */

static uint64_t spooled_bytes(const struct batch_task *task)
{
    return MIN(task->output_bytes, (uint64_t)MOST_SPOOLED_BYTES);
}

/* An attempt that is replaced by another is not part of the result. */
static void check_output(struct batch_task *task)
{
    struct batch *batch = task->batch;
    if (!task->missing && task->copied_bytes < task->output_bytes && !batch->cannot_write)
        task->missing =
            xasprintf("%s of it did not reach us",
                      format_size((int64_t)(task->output_bytes - task->copied_bytes)).text);
    if (!task->missing)
        return;
    report_error(&batch->report, "some output of %s is missing: %s", task->id, task->missing);
    batch->lacks_output |= !task->is_retried;
}

static void retire(struct batch_task *task)
{
    struct batch *batch = task->batch;
    if (task->failure)
        report_error(&batch->report, "%s", task->failure);
    check_output(task);
    mezzo_acknowledge(batch->mezzo, task->end);
    batch->draining--;
    batch->draining_bytes -= spooled_bytes(task);
    map_remove(&batch->tasks, task->id);
    destroy_task(task);
    stop_if_done(batch);
}

#define NAME_OF(of) MSG(TaskName, .task = (of)->id, .framework_id = (of)->batch->framework_id)

static void watch(struct batch_task *task)
{
    struct batch *batch = task->batch;
    list_append(&batch->watched, &task->link);
    task->tail = tail_start(batch->follower, NAME_OF(task),
                            task->has_ended ? TAIL_UNTIL_END : TAIL_PATIENT, task);
}

static void on_output_missing(void *argument, const char *why)
{
    struct batch_task *task = argument;
    replace_string(&task->missing, why);
}

static void on_output_done(void *argument, uint64_t bytes)
{
    struct batch_task *task = argument;
    task->tail = NULL;
    task->output_done = true;
    task->copied_bytes = bytes;
    if (task->has_ended)
        retire(task);
}

static void record_end(struct batch_task *task, const TaskStatus *status)
{
    struct batch *batch = task->batch;
    const char *message = text_or(status->message, task_state_name(status->state));
    const Outcome *outcome = mezzo_outcome(batch->mezzo);
    int exit_status = mezzo_exit_status(batch->mezzo);
    bool has_remark = outcome && outcome->with_remark;
    if (status->state == TASK_FINISHED) {
        if (has_remark)
            report_note(&batch->report, "%s on %s: %s", task->id, task->host, message);
        batch->report.finished++;
        return;
    }
    report_failure(&batch->report, task->index, task->id, task->host, message);
    /* Once the reader has left, the kill that we asked for is not worth reporting. */
    if (is_array(batch) || (batch->cannot_write && status->state == TASK_KILLED))
        return;
    /* A command that merely exits with a code speaks for itself, as it would in a shell. */
    if (status->state != TASK_FAILED || status->has_reason || has_remark || !outcome ||
        !outcome->has_exit_code)
        task->failure = xasprintf("%s on %s ended as %s: %s", task->id, task->host,
                                  task_state_name(status->state), message);
    if (exit_status > 0 || !batch->exit_code)
        batch->exit_code = exit_status > 0 ? exit_status : EXIT_FAILURE;
}

/* The next attempt gets a new id, so that no late update about one attempt can be taken for the
 * next. */
static void launch_again(struct batch_task *task)
{
    struct batch *batch = task->batch;
    task->attempt++;
    list_append(&batch->again, &task->link);
    state_demand(batch);
    /* The state is set to its opposite first, so that a call is sent, and filters are cleared, in
     * any case. */
    batch->suppressed = has_waiting(batch);
    set_suppressed(batch, !has_waiting(batch));
    stop_if_done(batch);
}

/* A task is not retried if somebody meant to end it, or if it would end in the same way
 * anywhere. */
static bool deserves_retry(const struct batch_task *task, const TaskStatus *status)
{
    bool has_reason = status->has_reason;
    if (task->failures >= task->batch->retries || task->batch->stopped_launching)
        return false;
    if (status->state == TASK_KILLED)
        return has_reason && status->reason == REASON_AGENT_DRAINING;
    return status->state != TASK_FINISHED && status->state != TASK_ERROR &&
           !(has_reason && status->reason == REASON_CONTAINER_LIMITATION_MEMORY);
}

static bool has_failed_on(const struct batch_task *task, const char *hostname)
{
    AUTO_FREE char *word = xasprintf(" %s ", hostname);
    return strstr(buf_text(&task->failed_on), word) != NULL;
}

/* The retry is a task of its own, because the output of this attempt may still be on its way. */
static void retry(const struct batch_task *task, const TaskStatus *status)
{
    struct batch *batch = task->batch;
    struct batch_task *next = NEW(struct batch_task, batch, task->index, task->attempt,
                                  task->failures + 1, .failed_ms = clock_monotonic_ms());
    buf_printf(&next->failed_on, "%s %s ", buf_text(&task->failed_on), task->host);
    next->failed_hosts = task->failed_hosts + !has_failed_on(task, task->host);
    batch->report.retried++;
    if (!is_array(batch))
        report_note(&batch->report, "%s failed on %s: %s; retry %" PRId64 " of %" PRId64, task->id,
                    task->host, text_or(status->message, task_state_name(status->state)),
                    next->failures, batch->retries);
    launch_again(next);
}

static void judge_end(struct batch_task *task, const TaskStatus *status)
{
    struct batch *batch = task->batch;
    bool input_is_whole = !batch->feed || feed_stop(batch->feed, mezzo_outcome(batch->mezzo));
    bool may_retry = deserves_retry(task, status);
    task->is_retried = may_retry && input_is_whole;
    if (task->is_retried)
        retry(task, status);
    else
        record_end(task, status);
    if (may_retry && !input_is_whole)
        report_error(&batch->report,
                     "%s is not retried, since it may have read some of the input already",
                     task->id);
    /* The next task would be as invalid as this one. */
    if (status->state == TASK_ERROR)
        stop_launching(batch);
}

static void end_task(struct batch_task *task, const TaskStatus *status)
{
    struct batch *batch = task->batch;
    const Outcome *outcome = mezzo_outcome(batch->mezzo);
    batch->report.running--;
    if (mezzo_never_started(batch->mezzo) && status->state != TASK_ERROR && !task->is_running) {
        mezzo_acknowledge(batch->mezzo, status);
        map_remove(&batch->tasks, task->id);
        launch_again(task);
        return;
    }
    task->has_ended = true;
    task->end = pb_clone(status, NULL);
    task->output_bytes = outcome ? outcome->output_bytes : 0;
    batch->draining++;
    batch->draining_bytes += spooled_bytes(task);
    judge_end(task, status);
    bool may_have_output = outcome && outcome->has_output_bytes
                               ? outcome->output_bytes > 0
                               : task->is_running || mezzo_exit_status(batch->mezzo) >= 0;
    if (task->tail)
        tail_set_mode(task->tail, TAIL_UNTIL_END);
    else if (may_have_output && !task->output_done)
        watch(task);
    else
        retire(task);
}

static void begin_task(struct batch_task *task)
{
    struct batch *batch = task->batch;
    task->is_running = true;
    /* An array's tasks wait for the next tick: most short ones then need one read, or none. */
    if (!is_array(batch))
        watch(task);
    if (batch->feed)
        feed_start(batch->feed, NAME_OF(task));
}

static void on_update(struct batch *batch, const TaskStatus *status)
{
    struct batch_task *task = map_get(&batch->tasks, status->task_id->value);
    if (!task || !task_state_is_terminal(status->state)) {
        mezzo_acknowledge(batch->mezzo, status);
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

static void note_host(struct batch *batch, const char *hostname)
{
    if (!batch->retries || map_get(&batch->hosts, hostname))
        return;
    char *copy = arena_strdup(&batch->host_names, hostname);
    map_put(&batch->hosts, copy, copy);
}

/* Returns NULL if every waiting task would rather go to another host. */
static struct batch_task *choose_task(struct batch *batch, const Offer *offer)
{
    LIST_EACH (task, &batch->again, struct batch_task, link) {
        bool has_untried_host = task->failed_hosts < batch->hosts.count;
        if (!has_failed_on(task, offer->hostname) ||
            clock_monotonic_ms() - task->failed_ms >=
                (has_untried_host ? AVOID_MS : AVOID_LAST_HOST_MS))
            return task;
    }
    return batch->next_index < batch->report.total
               ? NEW(struct batch_task, .batch = batch, .index = batch->next_index++)
               : NULL;
}

static struct batch_task *assign(struct batch_task *task, const Offer *offer)
{
    struct batch *batch = task->batch;
    struct buf id = { 0 };
    buf_puts(&id, batch->id_prefix);
    if (is_array(batch))
        buf_printf(&id, ".%" PRIu64, task->index);
    if (task->attempt)
        buf_printf(&id, "-try%u", task->attempt + 1);
    free(task->id);
    task->id = buf_take(&id);
    replace_string(&task->host, offer->hostname);
    map_put(&batch->tasks, task->id, task);
    list_append(&batch->unwatched, &task->link);
    batch->report.running++;
    return task;
}

/* An offered volume still has the path and the mode that it was created with. */
static void place_volumes(struct resource_list list, const struct resources *wanted)
{
    for (size_t i = 0; i < list.count; i++) {
        ResourceDiskInfo *disk = list.items[i]->disk;
        for (size_t j = 0; disk && disk->persistence && j < wanted->count; j++) {
            const struct resource_kind *kind = wanted->items[j].kind;
            if (kind_volume(kind) && text_equal(kind_volume(kind)->id, disk->persistence->id))
                disk->volume = kind_disk(kind)->volume;
        }
    }
}

static TaskInfo *describe(const struct batch_task *task, const Offer *offer,
                          const struct resources *resources, struct arena *arena)
{
    TaskInfo *info = pb_clone(task->batch->task, arena);
    struct resource_list list = resources_to_list(resources, REFINED, arena);
    place_volumes(list, &task->batch->size);
    info->task_id->value = task->id;
    info->agent_id = offer->agent_id;
    info->resources = list.items;
    info->n_resources = list.count;
    info->command->environment->variables[0]->value = arena_printf(arena, "%" PRIu64, task->index);
    return info;
}

/* One task's attempts take turns, so that their outputs do not mix. */
static bool may_launch(const struct batch *batch)
{
    return has_waiting(batch) && batch->draining < (is_array(batch) ? MAX_DRAINING : 1) &&
           batch->draining_bytes < MAX_DRAINING_BYTES;
}

static void on_offer(struct batch *batch, const Offer *offer)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources left = resources_of_list(RESOURCES_OF(offer, resources));
    TaskInfo **infos = NULL;
    size_t count = 0;
    note_host(batch, offer->hostname);
    while (may_launch(batch) && count < MAX_PER_OFFER && resources_fit(&left, &batch->size)) {
        AUTO_RESOURCES struct resources taken = { 0 };
        struct batch_task *task = choose_task(batch, offer);
        if (!task)
            break;
        resources_take(&left, &batch->size, 1, &taken);
        ARENA_APPEND(&arena, infos, count, describe(assign(task, offer), offer, &taken, &arena));
    }
    double refuse_s = resources_fit(&left, &batch->size) ? REFUSE_BRIEFLY_S : REFUSE_UNFIT_S;
    set_suppressed(batch, !has_waiting(batch));
    if (count)
        batch->last_launch_ms = clock_monotonic_ms();
    if (mezzo_launch(batch->mezzo, offer, infos, count, refuse_s) < 0) {
        report_error(&batch->report, "%s", mezzo_error());
        batch->exit_code = EXIT_FAILURE;
        mezzo_stop(batch->mezzo, MEZZO_TEARDOWN);
    }
}

/* ---- Waiting */

static void on_explanation(void *argument, const Frame *answer)
{
    struct batch *batch = argument;
    batch->is_asking_why = false;
    if (!answer || answer->body_case != FRAME_BODY_EXPLANATION || !has_waiting(batch))
        return;
    const char *reason = answer->explanation->message;
    bool is_stalled = clock_monotonic_ms() - batch->last_launch_ms >= ASK_WHY_MS;
    /* While it waits behind its own tasks, the numbers in the reason keep changing, but the reason
     * does not. */
    bool is_news =
        !batch->last_reason || (!batch->report.running && !text_equal(batch->last_reason, reason));
    if (answer->explanation->never_fits) {
        report_error(&batch->report, "%s", reason);
        batch->exit_code = EXIT_FAILURE;
        stop_launching(batch);
        stop_if_done(batch);
    } else if (is_stalled && is_news) {
        replace_string(&batch->last_reason, reason);
        const struct batch_task *next = LIST_HEAD_OF(&batch->again, struct batch_task, link);
        report_note(&batch->report, "waiting for %s%s",
                    next && next->failures ? "a host where it has not failed, with " : "", reason);
    }
}

static void ask_why(struct batch *batch)
{
    struct master_connection *uplink = mezzo_uplink(batch->mezzo);
    if (batch->is_asking_why || !may_launch(batch) || !master_connection_is_up(uplink))
        return;
    batch->is_asking_why = true;
    batch->last_asked_ms = clock_monotonic_ms();
    master_connection_request(
        uplink, FRAME(EXPLAIN, .explain = MSG(Explain, .framework_id = batch->framework_id)),
        on_explanation, batch);
}

void batch_look_for_input(struct batch *batch)
{
    if (!batch->ignores_input || !own_input_has_data())
        return;
    batch->ignores_input = false;
    report_error(&batch->report, "input is waiting, but the tasks of an array get none; "
                                 "--no-stdin says that this is meant");
}

static void on_tick(CALLBACK_OF(argument))
{
    struct batch *batch = argument;
    LIST_EACH (task, &batch->unwatched, struct batch_task, link) {
        if (task->is_running)
            watch(task);
    }
    batch_look_for_input(batch);
    /* Asking costs the master a look at every agent, so it becomes rarer as the wait goes on. */
    int64_t now_ms = clock_monotonic_ms();
    int64_t waited_ms = now_ms - batch->last_launch_ms;
    if (waited_ms >= ASK_WHY_MS &&
        now_ms - batch->last_asked_ms >= MIN(MAX(waited_ms / 4, ASK_WHY_MS), MINUTE_MS))
        ask_why(batch);
    if (!follower_is_writing(batch->follower))
        report_progress(&batch->report);
    event_after(batch->tick, TICK_MS);
}

static void clear_line(void *argument)
{
    struct batch *batch = argument;
    report_clear_line(&batch->report);
}

static void on_delay(void *argument, const char *why)
{
    struct batch *batch = argument;
    report_error(&batch->report, "waiting for output: %s", why);
}

static void on_write_failed(void *argument, int problem)
{
    struct batch *batch = argument;
    if (problem != EPIPE && !batch->exit_code)
        report_error(&batch->report, "cannot write the output: %s", strerror(problem));
    batch->cannot_write = true;
    batch_cancel(batch, problem == EPIPE ? SIGNAL_EXIT_BASE + SIGPIPE : EXIT_FAILURE);
}

static void on_input_failed(void *argument, const char *why)
{
    struct batch *batch = argument;
    if (!batch->is_cancelled)
        report_error(&batch->report, "%s", why);
    batch_cancel(batch, EXIT_FAILURE);
}

static void on_subscribed(struct batch *batch, const SchedulerEventSubscribed *subscribed)
{
    static const struct follow_handlers handlers = { .on_missing = on_output_missing,
                                                     .on_done = on_output_done,
                                                     .on_delay = on_delay,
                                                     .before_write = clear_line,
                                                     .on_write_failed = on_write_failed };
    struct event_base *base = mezzo_event_base(batch->mezzo);
    if (batch->framework_id) {
        follower_note_outage(batch->follower);
        return;
    }
    batch->framework_id = xstrdup(subscribed->framework_id->value);
    batch->report.started_ms = batch->last_launch_ms = clock_monotonic_ms();
    batch->follower =
        follower_create(base, mezzo_uplink(batch->mezzo),
                        is_array(batch) ? FOLLOW_WHOLE_LINES : FOLLOW_RAW, &handlers, batch);
    batch->report.follower = batch->follower;
    if (batch->has_input)
        batch->feed = feed_create(base, mezzo_uplink(batch->mezzo), on_input_failed, batch);
    batch->tick = evtimer_new(base, on_tick, batch);
    event_after(batch->tick, TICK_MS);
    ask_why(batch);
}

void batch_start(struct batch *batch)
{
    mezzo_attach(batch->mezzo, MSG(Attachment, SET(has_input, batch->has_input)));
    state_demand(batch);
}

void batch_on_event(struct mezzo *mezzo UNUSED, const SchedulerEvent *event, void *batch)
{
    if (event->subscribed)
        on_subscribed(batch, event->subscribed);
    if (event->update)
        on_update(batch, event->update->status);
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        on_offer(batch, event->offers->offers[i]);
}

void batch_on_notice(struct mezzo *mezzo, enum mezzo_notice notice, const char *message,
                     void *argument)
{
    struct batch *batch = argument;
    if (notice == MEZZO_DISCONNECTED && !batch->framework_id) {
        report_error(&batch->report, "%s", message);
        batch->exit_code = EXIT_FAILURE;
        mezzo_stop(mezzo, MEZZO_TEARDOWN);
    } else if (notice == MEZZO_DISCONNECTED) {
        report_note(&batch->report,
                    "%s; tasks keep running, and the master waits ten minutes for this connection "
                    "to return",
                    message);
    } else {
        (notice == MEZZO_REFUSED ? report_error : report_note)(&batch->report, "%s", message);
    }
}

void batch_cancel(struct batch *batch, int exit_code)
{
    if (batch->is_cancelled)
        return;
    batch->is_cancelled = true;
    stop_launching(batch);
    batch->exit_code = exit_code;
    const struct list *lists[] = { &batch->unwatched, &batch->watched };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH (task, lists[i], struct batch_task, link) {
            if (!task->has_ended)
                mezzo_kill(batch->mezzo, task->id);
        }
    }
    stop_if_done(batch);
}

void batch_free(struct batch *batch)
{
    follower_destroy(batch->follower);
    batch->report.follower = NULL;
    feed_destroy(batch->feed);
    event_destroy(batch->tick);
    list_append_all(&batch->again, &batch->unwatched);
    list_append_all(&batch->again, &batch->watched);
    LIST_DRAIN (task, &batch->again, struct batch_task, link)
        destroy_task(task);
    map_free(&batch->tasks);
    resources_free(&batch->size);
    free(batch->framework_id);
    map_free(&batch->hosts);
    arena_free(&batch->host_names);
    free(batch->last_reason);
}
