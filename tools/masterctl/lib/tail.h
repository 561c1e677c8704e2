/* Copies tasks' stdout and stderr to our own, piece by piece. A tail copies one task's, and a group
 * owns the tails that share our output. A tail goes on from the same offsets after any outage. A
 * thread does the writing, and a task's next piece is asked for only once its last is written. */
#pragma once

#include "common/client/master_connection.h"

struct tail_group;
struct tail;

enum tail_style {
    /* These two are for the attached scheduler, and consume the spool. */
    TAIL_STYLE_RAW,
    TAIL_STYLE_WHOLE_LINES, /* so that several tasks' lines do not mix */
    /* This one reads the logs. On a terminal, it filters them as terminal.h describes. */
    TAIL_STYLE_FILTERED,
};

struct tail_handlers {
    /* Some of that task's output cannot be copied. This is called once at most, and the copying may
     * go on. */
    void (*on_missing)(void *task, const char *why);
    /* The tail is gone, having passed so many bytes of the two outputs. */
    void (*on_done)(void *task, uint64_t bytes);
    void (*on_delay)(void *context, const char *why);
    void (*before_write)(void *context); /* may be NULL */
    void (*on_write_failed)(void *context, int problem);
};

/* Borrows `handlers`. Destroy the group after the loop has ended, and before the connection runs
 * again. */
struct tail_group *tail_group_create(struct event_base *base, struct master_connection *connection,
                                     enum tail_style style, const struct tail_handlers *handlers,
                                     void *context);
void tail_group_destroy(struct tail_group *group); /* accepts NULL */
bool tail_group_is_writing(const struct tail_group *group);
/* Notes that the master is back, and may not know every task yet. */
void tail_group_note_outage(struct tail_group *group);
/* Prints as `say` does, but never in the middle of a task's line. */
void tail_group_say(struct tail_group *group, const char *message);

enum tail_mode {
    TAIL_SNAPSHOT,    /* what is there now */
    TAIL_UNTIL_END,   /* until the task ends */
    TAIL_KEEP_TRYING, /* as above, and no refusal ends it: the task is known to be alive */
};

struct tail *tail_start(struct tail_group *group, const TaskName *name, enum tail_mode mode,
                        void *task);
void tail_set_mode(struct tail *tail, enum tail_mode mode);
