#include "agent/helpers/shim/startup.h"

#include <stdio.h>
#include <unistd.h>

#include "agent/runtime/report.h"
#include "common/base/system.h"
#include "common/base/units.h"

/* A fetch that has been silent for this long, or for half of its timeout, is shown as stalled. */
enum { STALL_NOTICE_MS = 5 * SECOND_MS };

/* The first failure is the cause of any other. */
static void fail(struct startup *startup, int exit_code, const char *message)
{
    startup->fetching = false;
    if (startup->has_failed)
        return;
    startup->has_failed = true;
    startup->exit_code = exit_code;
    error_set(&startup->failure, "%s", message);
}

static void note_progress(struct startup *startup, const char *message)
{
    startup->fetching = true;
    startup->progress_ms = clock_monotonic_ms();
    startup->note.stalled = false;
    snprintf(startup->note.message, sizeof(startup->note.message), "%s", message);
    run_file_write_note(startup->run_id, &startup->note);
}

bool startup_read(struct startup *startup, bool child_is_dead)
{
    struct report report;
    ssize_t got = read(startup->report, &report, sizeof(report));
    report.message.text[sizeof(report.message.text) - 1] = '\0';
    if (got < 0 && !child_is_dead)
        return false;
    if (got != (ssize_t)sizeof(report)) {
        AUTO_FREE char *message = xasprintf("it was killed while %s", startup->note.message);
        if (startup->fetching)
            fail(startup, 0, message);
        close_if_open(&startup->report);
        return !startup->has_failed;
    }
    if (!startup->has_failed)
        startup->is_task_fault = report.message.sys == REPORT_TASK_FAULT;
    if (report.kind == REPORT_FAILED)
        fail(startup, report.exit_code, report.message.text);
    else if (report.kind == REPORT_FETCHING && !startup->has_failed)
        note_progress(startup, report.message.text);
    else
        startup->fetching = false;
    return false;
}

int64_t startup_deadline(const struct startup *startup)
{
    if (!startup->fetching)
        return NEVER;
    if (startup->note.stalled)
        return startup->progress_ms + startup->stall_timeout_ms;
    return startup->progress_ms + MIN(startup->stall_timeout_ms / 2, (int64_t)STALL_NOTICE_MS);
}

/* The shim watches for a stall, and not the fetcher, so that a hung file server or hadoop client
 * counts as well. */
bool startup_watch(struct startup *startup)
{
    if (clock_monotonic_ms() < startup_deadline(startup))
        return false;
    struct short_text timeout = format_duration(startup->stall_timeout_ms);
    if (startup->note.stalled) {
        AUTO_FREE char *message = xasprintf("%.900s: no progress for %s (--fetcher_stall_timeout)",
                                            startup->note.message, timeout.text);
        fail(startup, 0, message);
        return true;
    }
    struct run_note stalled = { .stalled = true };
    snprintf(stalled.message, sizeof(stalled.message),
             "%.900s: stalled, and will fail after %s without progress", startup->note.message,
             timeout.text);
    startup->note.stalled = true;
    run_file_write_note(startup->run_id, &stalled);
    return false;
}
