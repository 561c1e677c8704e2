#include "tools/masterctl/lib/ctl.h"

#include <unistd.h>

enum { MAX_BACKOFF_MS = SECOND_MS, ANSWER_TIMEOUT_MS = MINUTE_MS };

static const struct flag connection_flags[] = {
    { "master", FLAG_TEXT, offsetof(struct ctl, master), NULL,
      "The master, as unix:SOCKET, HOST:PORT[,HOST:PORT...] or zk://SERVERS/PATH. Found by itself "
      "if it is local, or named in the client file." },
    { "client_file", FLAG_PATH, offsetof(struct ctl, client_file), NULL,
      "From `masterctl cert issue`. By default ~/.config/mezzo/client.pem." },
    { 0 },
};

void ctl_usage_error(const struct ctl *ctl, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *problem = xvasprintf(format, args);
    va_end(args);
    say("%s", problem);
    fprintf(stderr, "Usage: %s\n", ctl->flags.usage);
    /* Callers still hold memory, which a leak checker would count at a normal exit. */
    _exit(EXIT_USAGE);
}

void ctl_parse(struct ctl *ctl, const struct flag *flags, void *options, int operands)
{
    const struct command *command = ctl->command;
    struct flag_set *set = &ctl->flags;
    set->usage = arena_printf(&set->arena, "masterctl %s [options]%s%s", command->name,
                              *command->operands ? " " : "", command->operands);
    set->about = command->about;
    set->groups[1] =
        (struct flag_group){ .flags = flags, .target = options, .command_line_only = true };
    set->groups[2] = (struct flag_group){ .flags = connection_flags, .target = ctl };
    set->stop_at_operand = operands == CTL_COMMAND_LINE;
    flags_parse_or_exit(set, ctl->words.count, ctl->words.items);
    if (operands != CTL_COMMAND_LINE && set->operands.count < (operands < 0 ? 1 : (size_t)operands))
        ctl_usage_error(ctl, "%s needs %s", command->name,
                        command->operands + strspn(command->operands, "- "));
    size_t most = (size_t)operands;
    if (strchr(command->operands, '['))
        most++;
    if (operands >= 0 && set->operands.count > most)
        ctl_usage_error(ctl, "unexpected argument '%s'", set->operands.items[most]);
}

static void on_up(void *argument, const Welcome *welcome)
{
    struct ctl *ctl = argument;
    if (!ctl->master_info)
        event_base_loopbreak(ctl->base);
    ctl->master_info =
        pb_clone(welcome->master ? welcome->master : MSG(MasterInfo), &ctl->flags.arena);
    ctl->term = pb_clone(welcome->term, &ctl->flags.arena);
    replace_string(&ctl->outage, NULL);
}

static void on_frame(void *context UNUSED, const Frame *frame)
{
    if (frame->body_case == FRAME_BODY_NOTICE)
        say("%s", frame->notice->message);
}

static void on_down(void *argument, const struct master_connection_failure *failure)
{
    struct ctl *ctl = argument;
    ctl->failed =
        !ctl->master_info || !ctl->rides_out_outages || master_connection_failure_is_final(failure);
    if (ctl->failed || !ctl->outage)
        say("%s%s", failure->message, ctl->failed ? "" : "; trying again");
    replace_string(&ctl->outage, failure->message);
    if (ctl->on_outage)
        ctl->on_outage(ctl->outage_context);
    if (ctl->failed)
        event_base_loopbreak(ctl->base);
}

bool ctl_connect(struct ctl *ctl)
{
    static const struct master_connection_handlers handlers = { .on_up = on_up,
                                                                .on_frame = on_frame,
                                                                .on_down = on_down };
    struct error err;
    if (ctl->connection)
        return !ctl->failed;
    if (destination_locate(&ctl->destination, ctl->master, ctl->client_file, &err) < 0) {
        say("%s", err.text);
        return false;
    }
    ctl->base = loop_create();
    ctl->connection =
        master_connection_create(ctl->base, &ctl->destination, MAX_BACKOFF_MS, &handlers, ctl);
    event_base_dispatch(ctl->base);
    return !ctl->failed;
}

struct pending_request {
    struct ctl *ctl;
    const Frame *answer;
};

static void on_answer(void *argument, const Frame *answer)
{
    struct pending_request *pending = argument;
    pending->answer = pb_clone(answer, &pending->ctl->answers);
    event_base_loopbreak(pending->ctl->base);
}

const Frame *ctl_ask(struct ctl *ctl, const Frame *request, FrameBodyCase expected)
{
    struct pending_request pending = { .ctl = ctl };
    if (!ctl_connect(ctl))
        return NULL;
    master_connection_expect_traffic(ctl->connection, ANSWER_TIMEOUT_MS);
    master_connection_request(ctl->connection, request, on_answer, &pending);
    event_base_dispatch(ctl->base);
    /* The master says nothing between requests. */
    master_connection_expect_traffic(ctl->connection, 0);
    const Frame *answer = pending.answer;
    if (!answer || answer->body_case == expected)
        return answer;
    say("%s", answer->body_case == FRAME_BODY_REFUSAL
                  ? answer->refusal->message
                  : "the master's answer is not of the expected kind");
    return NULL;
}

int ctl_execute(struct ctl *ctl, const Frame *request)
{
    return ctl_ask(ctl, request, FRAME_BODY_DONE) ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool ctl_pause(struct ctl *ctl, int64_t duration_ms)
{
    do {
        struct timeval duration = timeval_from_ms(duration_ms);
        event_base_loopexit(ctl->base, &duration);
        event_base_dispatch(ctl->base);
    } while (!ctl->failed && !master_connection_is_up(ctl->connection));
    return !ctl->failed;
}

void ctl_free(struct ctl *ctl)
{
    master_connection_destroy(ctl->connection);
    destination_free(&ctl->destination);
    if (ctl->base)
        event_base_free(ctl->base);
    free(ctl->outage);
    arena_free(&ctl->answers);
    flags_free(&ctl->flags);
}
