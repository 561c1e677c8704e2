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

struct stdin_sender {
    struct event_base *base;
    struct master_connection *connection;
    stdin_sender_failure_fn *on_failure;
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

static uint64_t bytes_read(const struct stdin_sender *sender)
{
    return sender->data_offset + sender->data.length;
}

static void forget_task(struct stdin_sender *sender)
{
    pb_free(sender->name);
    sender->name = NULL;
    sender->answer_is_stale = sender->is_asking;
    if (sender->readable)
        event_del(sender->readable);
}

static void fail(struct stdin_sender *sender, const char *why)
{
    forget_task(sender);
    sender->on_failure(sender->context, why);
}

static void fail_to_read(struct stdin_sender *sender, int problem)
{
    AUTO_FREE char *why = xasprintf("cannot read the input: %s", strerror(problem));
    fail(sender, why);
}

static void on_answer(void *argument, const Frame *answer);

static void send_next(struct stdin_sender *sender)
{
    if (!sender->name || sender->is_asking)
        return;
    if (sender->taken == bytes_read(sender) && !sender->is_at_end) {
        event_add(sender->readable, NULL);
        return;
    }
    if (!master_connection_is_up(sender->connection)) {
        event_after(sender->retry, RETRY_MS);
        return;
    }
    size_t length = MIN(bytes_read(sender) - sender->taken, (size_t)MAX_INPUT_PIECE);
    sender->has_sent_data |= length > 0;
    sender->has_sent_end = sender->is_at_end && sender->taken + length == bytes_read(sender);
    sender->is_asking = true;
    Input *input = MSG(Input, .offset = sender->taken, .has_data = length > 0,
                       .data = { length, (uint8_t *)buf_text(&sender->data) +
                                             (sender->taken - sender->data_offset) },
                       SET(is_last, sender->has_sent_end));
    master_connection_request(
        sender->connection,
        FRAME(READ_OUTPUT, .read_output = MSG(ReadOutput, .name = sender->name, .input = input,
                                              .range = MSG(OutputRange, SET(max_bytes, 1)))),
        on_answer, sender);
}

static void take_answer(struct stdin_sender *sender, const Output *output)
{
    if (!output->has_stdin_offset) {
        if (!output->ended && sender->has_sent_data)
            fail(sender, TOO_OLD);
        return;
    }
    if (output->stdin_offset < sender->taken || output->stdin_offset > bytes_read(sender)) {
        fail(sender, "the task's agent has lost its place in the input");
        return;
    }
    sender->has_channel = true;
    sender->taken = output->stdin_offset;
    if (sender->taken > KEPT_BEGINNING) {
        buf_drop_front(&sender->data, sender->taken - sender->data_offset);
        sender->data_offset = sender->taken;
    }
    if (!sender->has_sent_end || sender->taken < bytes_read(sender))
        send_next(sender);
}

/* Any refusal leads to a retry: the task either goes on and still wants its input, or ends. */
static void on_answer(void *argument, const Frame *answer)
{
    struct stdin_sender *sender = argument;
    bool is_stale = sender->answer_is_stale;
    sender->is_asking = sender->answer_is_stale = false;
    if (!is_stale && answer && answer->body_case == FRAME_BODY_OUTPUT)
        take_answer(sender, answer->output);
    else
        event_after(sender->retry, RETRY_MS);
}

static void on_retry(CALLBACK_OF(sender))
{
    send_next(sender);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct stdin_sender *sender = argument;
    size_t before = sender->data.length;
    ssize_t got = read(fd, buf_extend(&sender->data, MAX_INPUT_PIECE), MAX_INPUT_PIECE);
    buf_truncate(&sender->data, before + (size_t)MAX(got, 0));
    if (got == 0 && stdin_reader_problem()) {
        fail_to_read(sender, stdin_reader_problem());
        return;
    }
    sender->is_at_end = got == 0;
    send_next(sender);
}

void stdin_sender_start(struct stdin_sender *sender, const TaskName *name)
{
    int input = sender->readable ? event_get_fd(sender->readable) : stdin_reader_open();
    if (input < 0) {
        fail_to_read(sender, errno);
        return;
    }
    if (!sender->readable)
        sender->readable = event_new(sender->base, input, EV_READ, on_readable, sender);
    sender->name = pb_clone(name, NULL);
    send_next(sender);
}

bool stdin_sender_stop(struct stdin_sender *sender, const Outcome *outcome)
{
    bool is_counted = outcome && outcome->has_input_bytes;
    bool had_no_channel = !sender->has_channel && !is_counted && outcome && outcome->has_cpu_ms;
    bool was_consumed = is_counted ? outcome->input_bytes > 0 : sender->has_sent_data;
    forget_task(sender);
    sender->taken = 0;
    sender->has_sent_data = sender->has_sent_end = sender->has_channel = false;
    if (had_no_channel && stdin_reader_has_data())
        fail(sender, TOO_OLD);
    return !was_consumed && !sender->data_offset;
}

struct stdin_sender *stdin_sender_create(struct event_base *base,
                                         struct master_connection *connection,
                                         stdin_sender_failure_fn *on_failure, void *context)
{
    struct stdin_sender *sender = NEW(struct stdin_sender, .base = base, .connection = connection,
                                      .on_failure = on_failure, .context = context);
    sender->retry = evtimer_new(base, on_retry, sender);
    return sender;
}

void stdin_sender_destroy(struct stdin_sender *sender)
{
    if (!sender)
        return;
    pb_free(sender->name);
    event_destroy(sender->readable);
    event_free(sender->retry);
    buf_free(&sender->data);
    free(sender);
}
