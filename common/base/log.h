/* The log has one line per event on stderr: a fixed phrase, then key=value ids and the reason.
 * Control characters are escaped here, so a peer's text can be passed as it is. Never pass a
 * secret.
 *
 * The cores log too, and this is their one exception to doing no I/O: the log reads the clock, to
 * stamp a line and to end log_debug_for, and writes the line at once. No decision may depend on
 * it. */
#pragma once

#include "common/base/error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_NONE
};

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* If stderr is systemd's journal, lines get a priority in place of the time and the level. */
void log_adapt_to_journal(void);
/* Sends lines to that file as well, which may be moved away at any time. Borrows `path`. */
int log_add_file(const char *path, struct error *err);
void log_set_level(enum log_level level);
void log_set_quiet(bool quiet); /* stderr then gets only errors */
/* Logs debug lines for that long, whatever the level. A duration of 0 ends that. */
void log_debug_for(int64_t duration_ms);
bool log_is_debugging(void);
bool log_parse_level(const char *name, enum log_level *level);
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes "program: message" for a person at a terminal, escaped as a log line is. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
