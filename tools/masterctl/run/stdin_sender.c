#include "tools/masterctl/run/stdin_sender.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/units.h"
#include "common/model/mesos_rules.h"
#include "tools/masterctl/run/stdin_reader.h"

/* The beginning is kept for another attempt. A task that has been sent this much has read some. */
enum { KEPT_BEGINNING = 2 * MIB, RETRY_MS = 100 };

static const char TOO_OLD[] = "the task's agent or the master is too old to pass input on; "
                              "upgrade it, or use --no-stdin";

struct feed {
    struct event_base *base;
    struct master_connection *uplink;
    feed_failure_fn *on_failure;
    void *context;
    struct event *readable; /* NULL until the input is first needed */
    struct event *retry;

    struct buf data; /* what has been read, from `data_offset` on */
    uint64_t data_offset;
    bool is_at_end;

    TaskName *name; /* NULL between attempts */
    uint64_t taken; /* bytes that this attempt's shim has taken */
    bool has_sent_data;
    bool has_sent_end;
    bool has_channel; /* this attempt's shim has answered */
    bool is_asking;
    bool answer_is_stale;
};

static uint64_t bytes_read(const struct feed *feed)
{
    return feed->data_offset + feed->data.length;
}

static void forget_task(struct feed *feed)
{
    pb_free(feed->name);
    feed->name = NULL;
    feed->answer_is_stale = feed->is_asking;
    if (feed->readable)
        event_del(feed->readable);
}

static void fail(struct feed *feed, const char *why)
{
    forget_task(feed);
    feed->on_failure(feed->context, why);
}

static void fail_to_read(struct feed *feed, int problem)
{
    AUTO_FREE char *why = xasprintf("cannot read the input: %s", strerror(problem));
    fail(feed, why);
}

static void on_answer(void *argument, const Frame *answer);

static void send_next(struct feed *feed)
{
    if (!feed->name || feed->is_asking)
        return;
    if (feed->taken == bytes_read(feed) && !feed->is_at_end) {
        event_add(feed->readable, NULL);
        return;
    }
    if (!master_connection_is_up(feed->uplink)) {
        event_after(feed->retry, RETRY_MS);
        return;
    }
    size_t length = MIN(bytes_read(feed) - feed->taken, (size_t)MAX_INPUT_PIECE);
    feed->has_sent_data |= length > 0;
    feed->has_sent_end = feed->is_at_end && feed->taken + length == bytes_read(feed);
    feed->is_asking = true;
    Input *input = MSG(
        Input, .offset = feed->taken, .has_data = length > 0,
        .data = { length, (uint8_t *)buf_text(&feed->data) + (feed->taken - feed->data_offset) },
        SET(is_last, feed->has_sent_end));
    master_connection_request(
        feed->uplink,
        FRAME(READ_OUTPUT, .read_output = MSG(ReadOutput, .name = feed->name, .input = input,
                                              .range = MSG(OutputRange, SET(max_bytes, 1)))),
        on_answer, feed);
}

static void take_answer(struct feed *feed, const Output *output)
{
    if (!output->has_stdin_offset) {
        if (!output->ended && feed->has_sent_data)
            fail(feed, TOO_OLD);
        return;
    }
    if (output->stdin_offset < feed->taken || output->stdin_offset > bytes_read(feed)) {
        fail(feed, "the task's agent has lost its place in the input");
        return;
    }
    feed->has_channel = true;
    feed->taken = output->stdin_offset;
    if (feed->taken > KEPT_BEGINNING) {
        buf_drop_front(&feed->data, feed->taken - feed->data_offset);
        feed->data_offset = feed->taken;
    }
    if (!feed->has_sent_end || feed->taken < bytes_read(feed))
        send_next(feed);
}

/* Any refusal leads to a retry: the task either goes on and still wants its input, or ends. */
static void on_answer(void *argument, const Frame *answer)
{
    struct feed *feed = argument;
    bool is_stale = feed->answer_is_stale;
    feed->is_asking = feed->answer_is_stale = false;
    if (!is_stale && answer && answer->body_case == FRAME_BODY_OUTPUT)
        take_answer(feed, answer->output);
    else
        event_after(feed->retry, RETRY_MS);
}

static void on_retry(CALLBACK_OF(feed))
{
    send_next(feed);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct feed *feed = argument;
    size_t before = feed->data.length;
    ssize_t got = read(fd, buf_extend(&feed->data, MAX_INPUT_PIECE), MAX_INPUT_PIECE);
    buf_truncate(&feed->data, before + (size_t)MAX(got, 0));
    if (got == 0 && own_input_problem()) {
        fail_to_read(feed, own_input_problem());
        return;
    }
    feed->is_at_end = got == 0;
    send_next(feed);
}

void feed_start(struct feed *feed, const TaskName *name)
{
    int input = feed->readable ? event_get_fd(feed->readable) : own_input_open();
    if (input < 0) {
        fail_to_read(feed, errno);
        return;
    }
    if (!feed->readable)
        feed->readable = event_new(feed->base, input, EV_READ, on_readable, feed);
    feed->name = pb_clone(name, NULL);
    send_next(feed);
}

bool feed_stop(struct feed *feed, const Outcome *outcome)
{
    bool is_counted = outcome && outcome->has_input_bytes;
    bool had_no_channel = !feed->has_channel && !is_counted && outcome && outcome->has_cpu_ms;
    bool was_consumed = is_counted ? outcome->input_bytes > 0 : feed->has_sent_data;
    forget_task(feed);
    feed->taken = 0;
    feed->has_sent_data = feed->has_sent_end = feed->has_channel = false;
    if (had_no_channel && own_input_has_data())
        fail(feed, TOO_OLD);
    return !was_consumed && !feed->data_offset;
}

struct feed *feed_create(struct event_base *base, struct master_connection *uplink,
                         feed_failure_fn *on_failure, void *context)
{
    struct feed *feed = NEW(struct feed, .base = base, .uplink = uplink, .on_failure = on_failure,
                            .context = context);
    feed->retry = evtimer_new(base, on_retry, feed);
    return feed;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    pb_free(feed->name);
    event_destroy(feed->readable);
    event_free(feed->retry);
    buf_free(&feed->data);
    free(feed);
}
