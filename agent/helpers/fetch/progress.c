#include "agent/helpers/fetch/progress.h"

#include <sys/stat.h>

#include "agent/runtime/report.h"
#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/units.h"

enum { INTERVAL_MS = 400 }; /* well within the shortest stall that the shim looks for */

static struct {
    const char *verb;
    const char *what;
    int64_t done;
    int64_t reported_ms;
    int shared_fd;
} current = { .shared_fd = -1 };

static void send_report(const char *amount)
{
    struct report report = { .kind = REPORT_FETCHING };
    error_set(&report.message, "%s %s%s", current.verb, current.what, amount);
    write_all(REPORT_FD, &report, sizeof(report));
    current.reported_ms = clock_monotonic_ms();
    if (current.shared_fd >= 0)
        futimens(current.shared_fd, NULL);
}

void progress_begin(const char *verb, const char *what)
{
    current.verb = verb;
    current.what = what;
    current.done = 0;
    send_report("");
}

void progress_update(int64_t done, int64_t total)
{
    if (done == current.done || clock_monotonic_ms() - current.reported_ms < INTERVAL_MS)
        return;
    current.done = done;
    AUTO_FREE char *amount =
        xasprintf(" (%s %s%s)", format_size(done).text, total ? "of " : "so far",
                  total ? format_size(total).text : "");
    send_report(amount);
}

void progress_wait(void)
{
    send_report(" (waiting for another task, which is filling the cache)");
}

void progress_share(int fd)
{
    current.shared_fd = fd;
}

void progress_fail(const struct error *err)
{
    struct report report = { .kind = REPORT_FAILED, .message = *err };
    write_all(REPORT_FD, &report, sizeof(report));
}
