#include "tools/masterctl/lib/tail.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/worker.h"
#include "tools/masterctl/lib/terminal.h"
#include "tools/masterctl/lib/whole_lines.h"

enum {
    STREAMS = 2,
    RETRY_MS = 200,
    REPORT_DELAY_AFTER_MS = 2 * SECOND_MS,
    /* A master that has just started may not have heard from the task's agent yet. */
    RECOVERY_MS = 15 * SECOND_MS,
    /* Any number of tasks may be asked for a small piece. Those with more take turns at a few
     * slots for large ones, which keeps the connection's backlog short. */
    SMALL_PIECE = 16 * KIB,
    SLOTS = 2,
    SLOT_TIMEOUT_MS = SECOND_MS
};

static const int descriptors[STREAMS] = { STDOUT_FILENO, STDERR_FILENO };

struct tail_group {
    struct master_connection *connection;
    enum tail_style style;
    const struct tail_handlers *handlers;
    void *context;
    struct worker *writer;
    struct event *retry;
    struct list asking;
    struct list writing;
    struct list parked;
    struct list queued; /* for a slot */
    size_t slots_in_use;
    int64_t outage_ms; /* when the master was last found away; or 0 */
    char *last_delay;
    bool closing;
};

struct tail {
    struct tail_group *group;
    TaskName *name;
    enum tail_mode mode;
    void *task;
    struct link link;
    uint64_t offsets[STREAMS];
    bool has_more;
    bool has_slot;
    bool has_missed_output;
    int64_t asked_ms;
    int64_t refused_since_ms;

    /* The writer thread owns the rest while the tail is on the `writing` list. */
    struct work_item work;
    bool at_end;
    struct buf fresh[STREAMS];
    struct unfinished_line unfinished[STREAMS];
    int write_problem;
};

static void destroy(struct tail *tail)
{
    for (size_t i = 0; i < STREAMS; i++) {
        buf_free(&tail->fresh[i]);
        whole_lines_free(&tail->unfinished[i]);
    }
    list_remove(&tail->link);
    pb_free(tail->name);
    free(tail);
}

/* ---- Asking */

static void retry_soon(struct tail_group *group)
{
    if (!evtimer_pending(group->retry, NULL))
        event_after(group->retry, RETRY_MS);
}

static void park(struct tail *tail)
{
    list_append(&tail->group->parked, &tail->link);
    retry_soon(tail->group);
}

static void on_answer(void *argument, const Frame *answer);

static void ask(struct tail *tail)
{
    struct tail_group *group = tail->group;
    if (!master_connection_is_up(group->connection)) {
        group->outage_ms = clock_monotonic_ms();
        park(tail);
        return;
    }
    if (tail->has_more && group->slots_in_use == SLOTS) {
        list_append(&group->queued, &tail->link);
        retry_soon(group);
        return;
    }
    tail->has_slot = tail->has_more;
    if (tail->has_slot)
        group->slots_in_use++;
    assert(group->slots_in_use <= SLOTS);
    tail->asked_ms = clock_monotonic_ms();
    bool is_small = group->style == TAIL_STYLE_WHOLE_LINES && !tail->has_slot;
    OutputRange *range =
        MSG(OutputRange, SET(stdout_offset, tail->offsets[0]), SET(stderr_offset, tail->offsets[1]),
            MAYBE(max_bytes, is_small, SMALL_PIECE), SET(wait, tail->mode != TAIL_SNAPSHOT),
            SET(consume, group->style != TAIL_STYLE_FILTERED));
    list_append(&group->asking, &tail->link);
    master_connection_request(
        group->connection,
        FRAME(READ_OUTPUT, .read_output = MSG(ReadOutput, .name = tail->name, .range = range)),
        on_answer, tail);
}

static void release_slot(struct tail *tail)
{
    if (tail->has_slot)
        tail->group->slots_in_use--;
    tail->has_slot = false;
}

static void fill_slots(struct tail_group *group)
{
    while (group->queued.count && group->slots_in_use < SLOTS)
        ask(LIST_HEAD_OF(&group->queued, struct tail, link));
}

static void on_retry(CALLBACK_OF(argument))
{
    struct tail_group *group = argument;
    /* An agent that does not answer must not hold up the tasks of others. */
    LIST_EACH (tail, &group->asking, struct tail, link) {
        if (clock_monotonic_ms() - tail->asked_ms >= SLOT_TIMEOUT_MS)
            release_slot(tail);
    }
    fill_slots(group);
    struct list due = { 0 };
    list_append_all(&due, &group->parked);
    LIST_DRAIN (tail, &due, struct tail, link)
        ask(tail);
    if (group->queued.count)
        retry_soon(group);
}

/* ---- Writing */

static int write_stream(struct tail *tail, size_t stream)
{
    int fd = descriptors[stream];
    struct buf *fresh = &tail->fresh[stream];
    struct unfinished_line *unfinished = &tail->unfinished[stream];
    if (tail->group->style == TAIL_STYLE_WHOLE_LINES)
        return whole_lines_write(fd, unfinished, fresh, tail->at_end);
    if (tail->group->style == TAIL_STYLE_FILTERED && isatty(fd)) {
        buf_add(&unfinished->rest, fresh->data, fresh->length);
        buf_truncate(fresh, 0);
        terminal_filter(&unfinished->rest, fresh, tail->at_end);
    }
    return write_all(fd, fresh->data, fresh->length);
}

static void write_fresh(struct work_item *work)
{
    struct tail *tail = CONTAINER_OF(work, struct tail, work);
    for (size_t i = 0; i < STREAMS; i++) {
        if (write_stream(tail, i) < 0)
            tail->write_problem = errno;
        buf_free(&tail->fresh[i]);
    }
}

static void go_on(struct work_item *work)
{
    struct tail *tail = CONTAINER_OF(work, struct tail, work);
    struct tail_group *group = tail->group;
    if (group->closing) {
        destroy(tail);
        return;
    }
    release_slot(tail);
    fill_slots(group);
    if (tail->write_problem)
        group->handlers->on_write_failed(group->context, tail->write_problem);
    if (!tail->at_end && !tail->write_problem) {
        ask(tail);
        return;
    }
    list_remove(&tail->link);
    group->handlers->on_done(tail->task, tail->offsets[0] + tail->offsets[1]);
    destroy(tail);
}

static void pass_on(struct tail *tail)
{
    struct tail_group *group = tail->group;
    bool has_work = false;
    for (size_t i = 0; i < STREAMS; i++) {
        const struct unfinished_line *unfinished = &tail->unfinished[i];
        has_work |= tail->fresh[i].length ||
                    (tail->at_end && (unfinished->spooled || unfinished->rest.length));
    }
    if (!has_work) {
        go_on(&tail->work);
        return;
    }
    if (group->handlers->before_write)
        group->handlers->before_write(group->context);
    list_append(&group->writing, &tail->link);
    worker_submit(group->writer, &tail->work);
}

struct message {
    struct work_item work;
    char *text;
};

static void write_message(struct work_item *work)
{
    say("%s", CONTAINER_OF(work, struct message, work)->text);
}

static void free_message(struct work_item *work)
{
    struct message *message = CONTAINER_OF(work, struct message, work);
    free(message->text);
    free(message);
}

void tail_group_say(struct tail_group *group, const char *message)
{
    if (group->style != TAIL_STYLE_WHOLE_LINES || !tail_group_is_writing(group)) {
        say("%s", message);
        return;
    }
    struct message *later =
        NEW(struct message, .work = { .run = write_message, .done = free_message },
            .text = xstrdup(message));
    worker_submit(group->writer, &later->work);
}

/* ---- Answers */

static void note_missing(struct tail *tail, const char *why)
{
    if (!tail->has_missed_output)
        tail->group->handlers->on_missing(tail->task, why);
    tail->has_missed_output = true;
}

static void note_delay(struct tail_group *group, const char *why)
{
    if (!text_equal(group->last_delay, why))
        group->handlers->on_delay(group->context, why);
    replace_string(&group->last_delay, why);
}

static void look_for_gaps(struct tail *tail, const Output *output)
{
    uint64_t skipped = output->stdout_skipped + output->stderr_skipped;
    if (skipped) {
        AUTO_FREE char *why =
            xasprintf("%s of its log was rotated away and removed: by the task, to make room on "
                      "the disk, or for the agent's --max_output_files",
                      format_size((int64_t)skipped).text);
        note_missing(tail, why);
    } else if (output->incomplete || output->stdout_offset < tail->offsets[0] ||
               output->stderr_offset < tail->offsets[1]) {
        note_missing(
            tail,
            "its log has been cut, removed or replaced: by the task, or to make room on the disk");
    }
}

static void take_output(struct tail *tail, const Output *output)
{
    look_for_gaps(tail, output);
    if (output->disk_is_full)
        note_delay(tail->group, "an agent's disk is full, so the task waits to write");
    buf_add(&tail->fresh[0], output->stdout_data.data, output->stdout_data.len);
    buf_add(&tail->fresh[1], output->stderr_data.data, output->stderr_data.len);
    tail->offsets[0] = output->stdout_offset;
    tail->offsets[1] = output->stderr_offset;
    tail->has_more = output->more;
    tail->at_end = !output->more && (output->ended || tail->mode == TAIL_SNAPSHOT);
    tail->refused_since_ms = 0;
    pass_on(tail);
}

static bool ends_tail(const struct tail *tail, const Refusal *refusal)
{
    int64_t outage_ms = tail->group->outage_ms;
    bool may_recover = outage_ms && clock_monotonic_ms() - outage_ms < RECOVERY_MS;
    return tail->mode == TAIL_SNAPSHOT ||
           (tail->mode == TAIL_UNTIL_END && refusal_is_final(refusal->code) && !may_recover);
}

static void take_refusal(struct tail *tail, const Refusal *refusal)
{
    if (ends_tail(tail, refusal)) {
        note_missing(tail, refusal->message);
        tail->at_end = true;
        pass_on(tail);
        return;
    }
    if (!tail->refused_since_ms)
        tail->refused_since_ms = clock_monotonic_ms();
    if (clock_monotonic_ms() - tail->refused_since_ms >= REPORT_DELAY_AFTER_MS)
        note_delay(tail->group, refusal->message);
    release_slot(tail);
    park(tail);
}

static void on_answer(void *argument, const Frame *answer)
{
    struct tail *tail = argument;
    if (answer && answer->body_case == FRAME_BODY_OUTPUT) {
        take_output(tail, answer->output);
    } else if (answer && answer->body_case == FRAME_BODY_REFUSAL) {
        take_refusal(tail, answer->refusal);
    } else {
        tail->group->outage_ms = clock_monotonic_ms();
        release_slot(tail);
        park(tail);
    }
}

struct tail *tail_start(struct tail_group *group, const TaskName *name, enum tail_mode mode,
                        void *task)
{
    struct tail *tail = NEW(struct tail, .group = group, .name = pb_clone(name, NULL), .mode = mode,
                            .task = task, .work = { .run = write_fresh, .done = go_on });
    ask(tail);
    return tail;
}

void tail_set_mode(struct tail *tail, enum tail_mode mode)
{
    tail->mode = mode;
    if (tail->link.list == &tail->group->parked)
        ask(tail);
}

struct tail_group *tail_group_create(struct event_base *base, struct master_connection *connection,
                                     enum tail_style style, const struct tail_handlers *handlers,
                                     void *context)
{
    struct tail_group *group =
        NEW(struct tail_group, .connection = connection, .style = style, .handlers = handlers,
            .context = context, .writer = worker_create(base));
    group->retry = evtimer_new(base, on_retry, group);
    return group;
}

void tail_group_destroy(struct tail_group *group)
{
    if (!group)
        return;
    group->closing = true;
    worker_destroy(group->writer);
    list_append_all(&group->parked, &group->asking);
    list_append_all(&group->parked, &group->queued);
    LIST_DRAIN (tail, &group->parked, struct tail, link)
        destroy(tail);
    event_free(group->retry);
    free(group->last_delay);
    free(group);
}

bool tail_group_is_writing(const struct tail_group *group)
{
    return group->writing.count > 0;
}

void tail_group_note_outage(struct tail_group *group)
{
    group->outage_ms = clock_monotonic_ms();
}
