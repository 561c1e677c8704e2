/* masterctl blacklist add, remove and clear; drain and undrain; agent gone; maintenance. */
#include <strings.h>
#include <time.h>

#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/print.h"

enum { ASK_AGAIN_MS = 100, NANOSECONDS_PER_MS = 1000000 };

/* Mesos counts nanoseconds in 63 bits. */
#define LATEST_MS (INT64_MAX / NANOSECONDS_PER_MS)

struct options {
    const char *duration;
    const char *reason;
    const char *framework;
    const char *start;
    int64_t grace_ms;
    bool automatic;
    bool wait;
};

#define OPTION(member) offsetof(struct options, member)

static const Listing *ask_for_listing(struct ctl *ctl, const Frame *request)
{
    const Frame *answer = ctl_ask(ctl, request, FRAME_BODY_LISTING);
    if (answer && answer->listing->warning)
        say("warning: %s", answer->listing->warning);
    return answer ? answer->listing : NULL;
}

/* Returns NEVER for "forever". */
static int64_t duration_or_exit(const struct ctl *ctl, const char *text)
{
    int64_t ms = NEVER;
    struct error err;
    if (strcasecmp(text, "forever") != 0 && parse_duration(text, &ms, &err) < 0)
        ctl_usage_error(ctl, "--for: %s, or 'forever'", err.text);
    if (!ms)
        ctl_usage_error(ctl, "--for: 0 is no time at all; for no end, say 'forever'");
    return ms;
}

static void say_entry(const EntryView *entry, const char *what)
{
    say("%s %s%s%s", entry->hostname, what, entry->framework_id ? " for the framework " : "",
        text_or(entry->framework_id, ""));
}

int command_blacklist_add(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "for", FLAG_TEXT, OPTION(duration), "1h", "How long: a duration, or 'forever'." },
        { "reason", FLAG_TEXT, OPTION(reason), NULL, "Why, for whoever wonders." },
        { "framework", FLAG_TEXT, OPTION(framework), NULL,
          "For this framework only, rather than the whole cluster." },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    int64_t ms = duration_or_exit(ctl, options.duration);
    BlacklistAdd *add =
        MSG(BlacklistAdd, .hostname = ctl->flags.operands.items[0],
            .framework_id = options.framework, .reason = options.reason,
            MAYBE(duration_ms, ms != NEVER, (uint64_t)ms), SET(forever, ms == NEVER));
    const Listing *listing = ask_for_listing(ctl, FRAME(BLACKLIST_ADD, .blacklist_add = add));
    for (size_t i = 0; listing && i < listing->n_blacklist; i++) {
        const EntryView *entry = listing->blacklist[i];
        AUTO_FREE char *what =
            xasprintf("is blacklisted until %s",
                      ms == NEVER ? "it is removed" : format_moment(entry->expires_time).text);
        say_entry(entry, what);
    }
    return listing ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns how many were removed, or -1. */
static ptrdiff_t remove_entries(struct ctl *ctl, BlacklistRemove *remove)
{
    const Listing *listing =
        ask_for_listing(ctl, FRAME(BLACKLIST_REMOVE, .blacklist_remove = remove));
    for (size_t i = 0; listing && i < listing->n_blacklist; i++) {
        AUTO_FREE char *what =
            xasprintf("no longer has its %s entry", listing->blacklist[i]->origin);
        say_entry(listing->blacklist[i], what);
    }
    return listing ? (ptrdiff_t)listing->n_blacklist : -1;
}

int command_blacklist_remove(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "framework", FLAG_TEXT, OPTION(framework), NULL, "Only the entries for this framework." },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    const char *host = ctl->flags.operands.items[0];
    ptrdiff_t removed = remove_entries(
        ctl, MSG(BlacklistRemove, .hostname = host, .framework_id = options.framework));
    if (!removed)
        say("%s has no entry to remove; `masterctl blacklist list` shows them all", host);
    return removed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_blacklist_clear(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "automatic", FLAG_BOOL, OPTION(automatic), NULL,
          "Those that the master made. Required." },
        { "framework", FLAG_TEXT, OPTION(framework), NULL, "Only the entries for this framework." },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 0);
    if (!options.automatic)
        ctl_usage_error(ctl, "clear needs --automatic; entries by hand are removed one at a time");
    ptrdiff_t removed = remove_entries(
        ctl, MSG(BlacklistRemove, SET(automatic_only, true), .framework_id = options.framework));
    if (!removed)
        say("there are no automatic entries");
    return removed < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const DrainProgress *ask_drain(struct ctl *ctl, Drain *drain)
{
    const Frame *answer = ctl_ask(ctl, FRAME(DRAIN, .drain = drain), FRAME_BODY_DRAIN_PROGRESS);
    return answer ? answer->drain_progress : NULL;
}

/* The drain is stored by now, so an outage of the master is only more waiting. */
static int wait_until_empty(struct ctl *ctl, const char *host, const DrainProgress *state)
{
    AUTO_FREE char *told = NULL;
    ctl->rides_out_outages = true;
    while (!state || state->left || state->obstacle) {
        if (state && state->obstacle && !text_equal(told, state->obstacle))
            say("waiting: %s; `masterctl agent gone` gives it up", state->obstacle);
        replace_string(&told, state ? state->obstacle : told);
        arena_free(&ctl->answers);
        if (!ctl_pause(ctl, ASK_AGAIN_MS))
            return EXIT_FAILURE;
        state = ask_drain(ctl, MSG(Drain, .action = DRAIN_ACTION_CHECK, .hostname = host));
        if (!state && !ctl->outage)
            return EXIT_FAILURE;
    }
    say("%s is drained", host);
    return EXIT_SUCCESS;
}

int command_drain(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "grace", FLAG_DURATION, OPTION(grace_ms), NULL,
          "The time between SIGTERM and SIGKILL, in place of each task's own." },
        { "wait", FLAG_BOOL, OPTION(wait), NULL, "Return only when nothing runs there any more." },
        { "reason", FLAG_TEXT, OPTION(reason), NULL, "Why. The owners of its tasks are told." },
        { 0 },
    };
    struct options options = { .grace_ms = -1 };
    ctl_parse(ctl, flags, &options, 1);
    const char *host = ctl->flags.operands.items[0];
    const DrainProgress *state = ask_drain(
        ctl, MSG(Drain, .action = DRAIN_ACTION_START, .hostname = host, .reason = options.reason,
                 MAYBE(grace_ms, options.grace_ms >= 0, (uint64_t)options.grace_ms)));
    if (!state)
        return EXIT_FAILURE;
    if (state->left || !options.wait)
        say("%s gets no more work until `masterctl undrain`; killing %u task%s", host, state->left,
            plural(state->left));
    return options.wait ? wait_until_empty(ctl, host, state) : EXIT_SUCCESS;
}

int command_undrain(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    const char *host = ctl->flags.operands.items[0];
    const DrainProgress *state =
        ask_drain(ctl, MSG(Drain, .action = DRAIN_ACTION_STOP, .hostname = host));
    for (size_t i = 0; state && i < state->n_other_holds; i++)
        say("warning: %s is still %s", host, state->other_holds[i]);
    return state ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_agent_gone(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    AgentName *name = MSG(AgentName, .agent = ctl->flags.operands.items[0]);
    return ctl_execute(ctl, FRAME(MARK_GONE, .mark_gone = name));
}

static int take_step(struct ctl *ctl, MaintenanceAction action, Unavailability *window)
{
    const struct flag_list *hosts = &ctl->flags.operands;
    const Listing *listing = ask_for_listing(
        ctl, FRAME(MAINTENANCE,
                   .maintenance = MSG(Maintenance, .action = action, .hostnames = hosts->items,
                                      .n_hostnames = hosts->count, .window = window)));
    for (size_t i = 0; listing && window && i < listing->n_maintenance; i++)
        say("%s is due for maintenance at %s", listing->maintenance[i]->hostname,
            format_moment(listing->maintenance[i]->start_time).text);
    return listing ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Reads "now", a duration from now, or a date and time: local, unless it ends with Z or an
 * offset. */
static bool parse_start(const char *text, int64_t *ms)
{
    static const char *const formats[] = { "%FT%T%z", "%FT%R%z", "%F %T%z", "%F %R%z",
                                           "%FT%T",   "%FT%R",   "%F %T",   "%F %R" };
    struct error ignored;
    *ms = 0;
    const char *duration = *text == '+' ? text + 1 : text;
    if (text_equal(text, "now") || parse_duration(duration, ms, &ignored) == 0) {
        *ms += clock_now().wall_ms;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm parts = { .tm_isdst = -1 };
        const char *rest = strptime(text, formats[i], &parts);
        long offset = parts.tm_gmtoff;
        int day = parts.tm_mday;
        if (!rest || *rest)
            continue;
        *ms = (strchr(formats[i], 'z') ? timegm(&parts) - offset : mktime(&parts)) * SECOND_MS;
        return parts.tm_mday == day; /* there is no 30 February */
    }
    return false;
}

int command_maintenance_schedule(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "start", FLAG_TEXT, OPTION(start), "now",
          "'now', a duration from now, or a time such as '2031-01-02 22:00' or "
          "2031-01-02T22:00Z." },
        { "for", FLAG_TEXT, OPTION(duration), "forever", "How long the hosts will be away." },
        { 0 },
    };
    struct options options = { 0 };
    int64_t start_ms;
    ctl_parse(ctl, flags, &options, CTL_ONE_OR_MORE);
    int64_t ms = duration_or_exit(ctl, options.duration);
    if (!parse_start(options.start, &start_ms) || start_ms < 0 || start_ms > LATEST_MS)
        ctl_usage_error(ctl,
                        "--start: '%s' is not 'now', a duration, or a time such as "
                        "'2031-01-02 22:00'",
                        options.start);
    DurationInfo *length =
        MSG(DurationInfo, .nanoseconds = MIN(ms, LATEST_MS) * NANOSECONDS_PER_MS);
    return take_step(ctl, MAINTENANCE_ACTION_SCHEDULE,
                     MSG(Unavailability,
                         .start = MSG(TimeInfo, .nanoseconds = start_ms * NANOSECONDS_PER_MS),
                         .duration = ms == NEVER ? NULL : length));
}

int command_maintenance_cancel(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, CTL_ONE_OR_MORE);
    return take_step(ctl, MAINTENANCE_ACTION_CANCEL, NULL);
}

int command_maintenance_down(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, CTL_ONE_OR_MORE);
    return take_step(ctl, MAINTENANCE_ACTION_DOWN, NULL);
}

int command_maintenance_up(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, CTL_ONE_OR_MORE);
    return take_step(ctl, MAINTENANCE_ACTION_UP, NULL);
}
