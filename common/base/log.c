#include "common/base/log.h"

#include <errno.h>
#include <fcntl.h>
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
static bool is_quiet;
static const char *file_path;

/* The file is opened for each line, so that rotating it needs no signal and threads need no
 * lock. */
static int open_file(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0640);
}

int log_add_file(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open_file(path);
    if (fd < 0)
        return error_sys(err, errno, "open %s", path);
    file_path = path;
    return 0;
}

void log_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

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

static bool is_debugging_for_now(void)
{
    return debug_until_ms && clock_monotonic_ms() < debug_until_ms;
}

bool log_is_debugging(void)
{
    return threshold == LOG_LEVEL_DEBUG || is_debugging_for_now();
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

/* A line is one write, so that the lines of threads and processes do not mix. */
static void write_line(int fd, const char *prefix, const char *text)
{
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, prefix);
    text_escape(&line, text, strlen(text));
    buf_putc(&line, '\n');
    write_all(fd, line.data, line.length);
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

    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    static const int priorities[] = { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR };
    AUTO_FREE char *prefix =
        xasprintf("%s.%03ldZ %s ", stamp, now.tv_nsec / 1000000, level_names[level]);
    AUTO_FREE char *priority = goes_to_journal ? xasprintf("<%d>", priorities[level]) : NULL;
    AUTO_CLOSE int fd = file_path ? open_file(file_path) : -1;
    if (fd >= 0)
        write_line(fd, prefix, text);
    if (!is_quiet || level == LOG_LEVEL_ERROR || (fd < 0 && is_debugging_for_now()))
        write_line(STDERR_FILENO, priority ? priority : prefix, text);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *prefix = xasprintf("%s: ", program_invocation_short_name);
    write_line(STDERR_FILENO, prefix, text);
}
