#include "tools/masterctl/follow.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/worker.h"
#include "tools/masterctl/terminal.h"

enum {
    STREAMS = 2,
    RETRY_MS = 200,
    PATIENCE_MS = 2 * SECOND_MS,
    SHARED_PIECE = 32 * KIB,
    LONGEST_LINE = MIB
};

static const int descriptors[STREAMS] = { STDOUT_FILENO, STDERR_FILENO };

struct follower {
    struct uplink *uplink;
    enum follow_style style;
    const struct follow_handlers *handlers;
    void *context;
    struct worker *writer;
    struct event *retry;
    struct list asking;
    struct list writing;
    struct list parked;
    char *last_excuse;
    bool closing;
};

struct tail {
    struct follower *follower;
    TaskName *name;
    enum tail_mode mode;
    void *task;
    struct link link;
    uint64_t offsets[STREAMS];
    struct buf held[STREAMS]; /* read, but not yet fit to be written */
    bool at_end;
    char *trouble;
    int64_t refused_since_ms;

    /* The writer's while it is on the `writing` list. */
    struct job job;
    struct buf ready[STREAMS];
    int write_problem;
};

static void destroy(struct tail *tail)
{
    for (size_t i = 0; i < STREAMS; i++) {
        buf_free(&tail->held[i]);
        buf_free(&tail->ready[i]);
    }
    list_remove(&tail->link);
    pb_free(tail->name);
    free(tail->trouble);
    free(tail);
}

static void park(struct tail *tail)
{
    list_append(&tail->follower->parked, &tail->link);
    if (!evtimer_pending(tail->follower->retry, NULL))
        event_after(tail->follower->retry, RETRY_MS);
}

static void on_answer(void *argument, const Frame *answer);

static void ask(struct tail *tail)
{
    struct follower *follower = tail->follower;
    if (!uplink_is_up(follower->uplink)) {
        park(tail);
        return;
    }
    OutputRange *range =
        MSG(OutputRange, SET(stdout_offset, tail->offsets[0]), SET(stderr_offset, tail->offsets[1]),
            MAYBE(max_bytes, follower->style == FOLLOW_WHOLE_LINES, SHARED_PIECE),
            SET(wait, tail->mode != TAIL_SNAPSHOT));
    list_append(&follower->asking, &tail->link);
    uplink_request(
        follower->uplink,
        FRAME(READ_OUTPUT, .read_output = MSG(ReadOutput, .name = tail->name, .range = range)),
        on_answer, tail);
}

static void on_retry(CALLBACK_OF(argument))
{
    struct follower *follower = argument;
    struct list due = { 0 };
    list_append_all(&due, &follower->parked);
    LIST_DRAIN (tail, &due, struct tail, link)
        ask(tail);
}

static void write_ready(struct job *job)
{
    struct tail *tail = CONTAINER_OF(job, struct tail, job);
    for (size_t i = 0; i < STREAMS; i++) {
        if (write_all(descriptors[i], tail->ready[i].data, tail->ready[i].length) < 0)
            tail->write_problem = errno;
        buf_free(&tail->ready[i]);
    }
}

static void go_on(struct job *job)
{
    struct tail *tail = CONTAINER_OF(job, struct tail, job);
    struct follower *follower = tail->follower;
    if (follower->closing) {
        destroy(tail);
        return;
    }
    if (tail->write_problem)
        follower->handlers->on_write_failed(follower->context, tail->write_problem);
    if (!tail->at_end && !tail->write_problem) {
        ask(tail);
        return;
    }
    list_remove(&tail->link);
    follower->handlers->on_done(tail->task, tail->trouble);
    destroy(tail);
}

static void release(struct tail *tail, size_t stream)
{
    enum follow_style style = tail->follower->style;
    struct buf *held = &tail->held[stream];
    struct buf *ready = &tail->ready[stream];
    size_t length = held->length;
    if (style == FOLLOW_DEFUSED && isatty(descriptors[stream])) {
        terminal_filter(held, ready, tail->at_end);
        return;
    }
    if (style == FOLLOW_WHOLE_LINES && !tail->at_end && length < LONGEST_LINE) {
        const char *last = memrchr(buf_text(held), '\n', length);
        length = last ? (size_t)(last - held->data) + 1 : 0;
    }
    buf_add(ready, held->data, length);
    buf_drop_front(held, length);
    if (style == FOLLOW_WHOLE_LINES && tail->at_end && length && ready->data[length - 1] != '\n')
        buf_putc(ready, '\n');
}

static void pass_on(struct tail *tail)
{
    struct follower *follower = tail->follower;
    for (size_t i = 0; i < STREAMS; i++)
        release(tail, i);
    if (!tail->ready[0].length && !tail->ready[1].length) {
        go_on(&tail->job);
        return;
    }
    if (follower->handlers->before_write)
        follower->handlers->before_write(follower->context);
    list_append(&follower->writing, &tail->link);
    worker_submit(follower->writer, &tail->job);
}

static void take_output(struct tail *tail, const Output *output)
{
    uint64_t skipped = output->stdout_skipped + output->stderr_skipped;
    if (skipped && tail->follower->handlers->before_write)
        tail->follower->handlers->before_write(tail->follower->context);
    if (skipped)
        say("%s of the output of %s was rotated away unread (the agent's --max_output_files)",
            format_size((int64_t)skipped).text, tail->name->task);
    buf_add(&tail->held[0], output->stdout_data.data, output->stdout_data.len);
    buf_add(&tail->held[1], output->stderr_data.data, output->stderr_data.len);
    tail->offsets[0] = output->stdout_offset;
    tail->offsets[1] = output->stderr_offset;
    tail->at_end = !output->more && (output->ended || tail->mode == TAIL_SNAPSHOT);
    tail->refused_since_ms = 0;
    pass_on(tail);
}

static void take_refusal(struct tail *tail, const Refusal *refusal)
{
    struct follower *follower = tail->follower;
    if (tail->mode == TAIL_SNAPSHOT ||
        (tail->mode == TAIL_UNTIL_END && refusal_is_final(refusal->code))) {
        tail->trouble = xstrdup(refusal->message);
        tail->at_end = true;
        pass_on(tail);
        return;
    }
    if (!tail->refused_since_ms)
        tail->refused_since_ms = clock_monotonic_ms();
    if (clock_monotonic_ms() - tail->refused_since_ms >= PATIENCE_MS &&
        !text_equal(follower->last_excuse, refusal->message)) {
        replace_string(&follower->last_excuse, refusal->message);
        if (follower->handlers->before_write)
            follower->handlers->before_write(follower->context);
        say("waiting for output: %s", refusal->message);
    }
    park(tail);
}

static void on_answer(void *argument, const Frame *answer)
{
    struct tail *tail = argument;
    if (answer && answer->body_case == FRAME_BODY_OUTPUT)
        take_output(tail, answer->output);
    else if (answer && answer->body_case == FRAME_BODY_REFUSAL)
        take_refusal(tail, answer->refusal);
    else
        park(tail);
}

struct tail *tail_start(struct follower *follower, const TaskName *name, enum tail_mode mode,
                        void *task)
{
    struct tail *tail =
        NEW(struct tail, .follower = follower, .name = pb_clone(name, NULL), .mode = mode,
            .task = task, .job = { .run = write_ready, .done = go_on });
    ask(tail);
    return tail;
}

void tail_set_mode(struct tail *tail, enum tail_mode mode)
{
    tail->mode = mode;
    if (tail->link.list == &tail->follower->parked)
        ask(tail);
}

struct follower *follower_create(struct event_base *base, struct uplink *uplink,
                                 enum follow_style style, const struct follow_handlers *handlers,
                                 void *context)
{
    struct follower *follower =
        NEW(struct follower, .uplink = uplink, .style = style, .handlers = handlers,
            .context = context, .writer = worker_create(base));
    follower->retry = evtimer_new(base, on_retry, follower);
    return follower;
}

void follower_destroy(struct follower *follower)
{
    if (!follower)
        return;
    follower->closing = true;
    worker_destroy(follower->writer);
    list_append_all(&follower->parked, &follower->asking);
    LIST_DRAIN (tail, &follower->parked, struct tail, link)
        destroy(tail);
    event_free(follower->retry);
    free(follower->last_excuse);
    free(follower);
}

bool follower_is_writing(const struct follower *follower)
{
    return follower->writing.count > 0;
}
