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

void report_clear_line(struct report *report)
{
    if (report->line_is_drawn)
        fputs("\r\x1b[K", stderr);
    report->line_is_drawn = false;
}

static void tell(struct report *report, const char *format, va_list args) PRINTF_LIKE(2, 0);

static void tell(struct report *report, const char *format, va_list args)
{
    AUTO_FREE char *text = xvasprintf(format, args);
    report_clear_line(report);
    if (report->follower)
        follower_say(report->follower, text);
    else
        say("%s", text);
}

void report_note(struct report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!report->quiet)
        tell(report, format, args);
    va_end(args);
}

void report_error(struct report *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    tell(report, format, args);
    va_end(args);
}

void report_failure(struct report *report, uint64_t index, const char *task_id, const char *host,
                    const char *message)
{
    report->failed++;
    if (report->total == 1)
        return;
    struct failure *failure = map_get(&report->failures_by_message, message);
    if (!failure) {
        failure = NEW(struct failure, xstrdup(message), xasprintf("%s on %s", task_id, host));
        map_put(&report->failures_by_message, failure->message, failure);
        list_append(&report->failures, &failure->link);
    }
    ranges_add(&failure->indexes, &(struct ranges){ &(struct range){ index, index }, 1 });
}

static uint64_t not_started(const struct report *report)
{
    return report->total - report->finished - report->failed - report->running;
}

void report_progress(struct report *report)
{
    int64_t now_ms = clock_monotonic_ms();
    bool on_terminal = isatty(STDERR_FILENO);
    if (report->total == 1 || report->quiet ||
        (!on_terminal && report->printed_ms && now_ms - report->printed_ms < LINE_EVERY_MS))
        return;
    report->printed_ms = now_ms;
    report->line_is_drawn = on_terminal;
    fprintf(stderr,
            "%s%" PRIu64 "/%" PRIu64 " done, %" PRIu64 " failed, %" PRIu64 " running, %" PRIu64
            " waiting%s",
            on_terminal ? "\r" : "masterctl: ", report->finished + report->failed, report->total,
            report->failed, report->running, not_started(report), on_terminal ? "\x1b[K" : "\n");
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

static void print_totals(struct report *report)
{
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, "%" PRIu64 " of %" PRIu64 " tasks finished in %s", report->finished,
               report->total, format_duration(clock_monotonic_ms() - report->started_ms).text);
    if (report->retried)
        buf_printf(&line, ", after %" PRIu64 " retr%s", report->retried,
                   report->retried == 1 ? "y" : "ies");
    if (not_started(report))
        buf_printf(&line, "; %" PRIu64 " never started", not_started(report));
    if (report->failed)
        buf_printf(&line, "; %" PRIu64 " failed:", report->failed);
    if (report->finished < report->total || !report->quiet)
        report_error(report, "%s", line.data);
}

void report_finish(struct report *report)
{
    report_clear_line(report);
    if (report->total > 1 && not_started(report) < report->total)
        print_totals(report);
    size_t seen = 0;
    LIST_DRAIN (failure, &report->failures, struct failure, link) {
        if (seen++ < KINDS_SHOWN)
            print_failure(failure);
        list_remove(&failure->link);
        ranges_free(&failure->indexes);
        free(failure->message);
        free(failure->example);
        free(failure);
    }
    if (seen > KINDS_SHOWN)
        say("  and %zu other kinds of failure, which `masterctl tasks --all` shows",
            seen - KINDS_SHOWN);
    map_free(&report->failures_by_message);
}
