#include "common/base/log.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/system.h"
#include "common/base/text.h"

static const char *const level_names[] = { "DEBUG", "INFO", "WARNING", "ERROR" };
static enum log_level threshold = LOG_LEVEL_INFO;

static _Atomic int64_t debug_until_ms;
static bool goes_to_journal;

void log_adapt_to_journal(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0)
        return;
    AUTO_FREE char *ours = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    goes_to_journal = text_equal(getenv("JOURNAL_STREAM"), ours);
}

void log_set_level(enum log_level level)
{
    threshold = level;
}

void log_debug_for(int64_t duration_ms)
{
    debug_until_ms = duration_ms ? clock_monotonic_ms() + duration_ms : 0;
}

bool log_is_debugging(void)
{
    return threshold == LOG_LEVEL_DEBUG ||
           (debug_until_ms && clock_monotonic_ms() < debug_until_ms);
}

bool log_parse_level(const char *name, enum log_level *level)
{
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            *level = (enum log_level)i;
            return true;
        }
    }
    return false;
}

static void finish_line(struct buf *line, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* One write, so that the lines of threads and processes do not mix. */
static void finish_line(struct buf *line, const char *format, va_list args)
{
    AUTO_FREE char *text = xvasprintf(format, args);
    text_escape(line, text, strlen(text));
    buf_putc(line, '\n');
    write_all(STDERR_FILENO, line->data, line->length);
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < threshold && !log_is_debugging())
        return;
    struct timespec now;
    struct tm parts;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &parts));

    AUTO_BUF struct buf line = { 0 };
    static const int priorities[] = { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR };
    if (goes_to_journal)
        buf_printf(&line, "<%d>", priorities[level]);
    else
        buf_printf(&line, "%s.%03ldZ %s ", stamp, now.tv_nsec / 1000000, level_names[level]);
    va_list args;
    va_start(args, format);
    finish_line(&line, format, args);
    va_end(args);
}

void say(const char *format, ...)
{
    AUTO_BUF struct buf line = { 0 };
    buf_printf(&line, "%s: ", program_invocation_short_name);
    va_list args;
    va_start(args, format);
    finish_line(&line, format, args);
    va_end(args);
}
