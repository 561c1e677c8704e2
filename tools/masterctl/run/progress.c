#include "tools/masterctl/run/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/ranges.h"
#include "tools/masterctl/lib/tail.h"

enum { LINE_EVERY_MS = 10 * SECOND_MS, KINDS_SHOWN = 10, RANGES_SHOWN = 8 };

/* The tasks that failed with one message. */
struct failure {
    char *message;
    char *example;
    struct ranges indexes;
    struct link link;
};

void progress_clear_line(struct progress *progress)
{
    if (progress->line_is_drawn)
        fputs("\r\x1b[K", stderr);
    progress->line_is_drawn = false;
}

static void tell(struct progress *progress, const char *format, va_list args) PRINTF_LIKE(2, 0);

static void tell(struct progress *progress, const char *format, va_list args)
{
    AUTO_FREE char *text = xvasprintf(format, args);
    progress_clear_line(progress);
    if (progress->tails)
        tail_group_say(progress->tails, text);
    else
        say("%s", text);
}

void progress_note(struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!progress->quiet)
        tell(progress, format, args);
    va_end(args);
}

void progress_error(struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    tell(progress, format, args);
    va_end(args);
}

void progress_failure(struct progress *progress, uint64_t index, const char *task_id,
                      const char *host, const char *message)
{
    progress->failed++;
    if (progress->total == 1)
        return;
    struct failure *failure = map_get(&progress->failures_by_message, message);
    if (!failure) {
        failure = NEW(struct failure, .message = xstrdup(message),
                      .example = xasprintf("%s on %s", task_id, host));
        map_put(&progress->failures_by_message, failure->message, failure);
        list_append(&progress->failures, &failure->link);
    }
    ranges_add(
        &failure->indexes,
        &(struct ranges){ .items = &(struct range){ .first = index, .last = index }, .count = 1 });
}

static uint64_t not_started(const struct progress *progress)
{
    return progress->total - progress->finished - progress->failed - progress->running;
}

void progress_show(struct progress *progress)
{
    int64_t now_ms = clock_monotonic_ms();
    bool on_terminal = isatty(STDERR_FILENO);
    if (progress->total == 1 || progress->quiet ||
        (!on_terminal && progress->printed_ms && now_ms - progress->printed_ms < LINE_EVERY_MS))
        return;
    progress->printed_ms = now_ms;
    progress->line_is_drawn = on_terminal;
    fprintf(stderr,
            "%s%" PRIu64 "/%" PRIu64 " done, %" PRIu64 " failed, %" PRIu64 " running, %" PRIu64
            " waiting%s",
            on_terminal ? "\r" : "masterctl: ", progress->finished + progress->failed,
            progress->total, progress->failed, progress->running, not_started(progress),
            on_terminal ? "\x1b[K" : "\n");
}

static void print_failure(const struct failure *failure)
{
    AUTO_BUF struct buf indexes = { 0 };
    for (size_t i = 0; i < MIN(failure->indexes.count, (size_t)RANGES_SHOWN); i++) {
        struct range range = failure->indexes.items[i];
        buf_printf(&indexes, "%s%" PRIu64, i ? "," : "", range.first);
        if (range.last != range.first)
            buf_printf(&indexes, "-%" PRIu64, range.last);
    }
    uint64_t count = ranges_size(&failure->indexes);
    say("  %" PRIu64 " x %s (index %s%s; %s%s)", count, failure->message, buf_text(&indexes),
        failure->indexes.count > RANGES_SHOWN ? ",..." : "", count > 1 ? "such as " : "",
        failure->example);
}

static void print_totals(struct progress *progress)
{
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, "%" PRIu64 " of %" PRIu64 " tasks finished in %s", progress->finished,
               progress->total, format_duration(clock_monotonic_ms() - progress->started_ms).text);
    if (progress->retried)
        buf_printf(&line, ", after %" PRIu64 " retr%s", progress->retried,
                   progress->retried == 1 ? "y" : "ies");
    if (not_started(progress))
        buf_printf(&line, "; %" PRIu64 " never started", not_started(progress));
    if (progress->failed)
        buf_printf(&line, "; %" PRIu64 " failed:", progress->failed);
    if (progress->finished < progress->total || !progress->quiet)
        progress_error(progress, "%s", line.data);
}

void progress_finish(struct progress *progress)
{
    progress_clear_line(progress);
    if (progress->total > 1 && not_started(progress) < progress->total)
        print_totals(progress);
    size_t seen = 0;
    LIST_DRAIN (failure, &progress->failures, struct failure, link) {
        if (seen < KINDS_SHOWN)
            print_failure(failure);
        seen++;
        list_remove(&failure->link);
        ranges_free(&failure->indexes);
        free(failure->message);
        free(failure->example);
        free(failure);
    }
    if (seen > KINDS_SHOWN)
        say("  and %zu other kinds of failure, which `masterctl tasks --all` shows",
            seen - KINDS_SHOWN);
    map_free(&progress->failures_by_message);
}
