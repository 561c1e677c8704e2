#include "common/base/log.h"

#include <errno.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

static const char *const level_names[] = { "DEBUG", "INFO", "WARNING", "ERROR" };
static enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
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
    if (level < threshold)
        return;
    struct timespec now;
    struct tm parts;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &parts));

    AUTO_BUF struct buf line = { 0 };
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
