/* masterctl kill and logs. */
#include <errno.h>

#include "tools/masterctl/ctl.h"
#include "tools/masterctl/follow.h"

struct options {
    const char *framework;
    bool follow;
};

#define FRAMEWORK_FLAG                                                     \
    {                                                                      \
        "framework", FLAG_TEXT, offsetof(struct options, framework), NULL, \
            "The task's framework, if several have a task with that id."   \
    }

int command_kill(struct ctl *ctl)
{
    static const struct flag flags[] = { FRAMEWORK_FLAG, { 0 } };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    TaskName *name =
        MSG(TaskName, .task = ctl->flags.operands.items[0], .framework_id = options.framework);
    return ctl_ask(ctl, FRAME(KILL_TASK, .kill_task = name), FRAME_BODY_DONE) ? EXIT_SUCCESS
                                                                              : EXIT_FAILURE;
}

static void on_done(void *argument, const char *trouble)
{
    struct ctl *ctl = argument;
    if (trouble)
        say("%s", trouble);
    ctl->failed |= trouble != NULL;
    event_base_loopbreak(ctl->base);
}

static void on_write_failed(void *argument, int problem)
{
    struct ctl *ctl = argument;
    if (problem != EPIPE)
        say("cannot write the output: %s", strerror(problem));
    ctl->failed = true;
}

int command_logs(struct ctl *ctl)
{
    static const struct follow_handlers handlers = { .on_done = on_done,
                                                     .on_write_failed = on_write_failed };
    static const struct flag flags[] = {
        { "follow", FLAG_BOOL, offsetof(struct options, follow), NULL, "Go on until the task ends.",
          .alias = "f" },
        FRAMEWORK_FLAG,
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    ctl->rides_out_outages = options.follow;
    if (!ctl_connect(ctl))
        return EXIT_FAILURE;
    struct follower *follower =
        follower_create(ctl->base, ctl->uplink, FOLLOW_DEFUSED, &handlers, ctl);
    tail_start(
        follower,
        MSG(TaskName, .task = ctl->flags.operands.items[0], .framework_id = options.framework),
        options.follow ? TAIL_UNTIL_END : TAIL_SNAPSHOT, ctl);
    event_base_dispatch(ctl->base);
    follower_destroy(follower);
    return ctl->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
