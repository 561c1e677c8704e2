/* Copies tasks' stdout and stderr to our own, piece by piece. It goes on from the same offsets
 * after any outage. A thread does the writing, so a slow reader slows only the copying. */
#pragma once

#include "common/client/uplink.h"

struct follower;
struct tail;

enum follow_style {
    FOLLOW_RAW,
    FOLLOW_WHOLE_LINES, /* so that several tasks' lines do not mix */
    FOLLOW_DEFUSED,     /* see terminal.h; applies only where a terminal is at the other end */
};

struct follow_handlers {
    /* The tail is gone. `trouble` is NULL if all of the output was copied. */
    void (*on_done)(void *task, const char *trouble);
    void (*before_write)(void *context); /* may be NULL */
    void (*on_write_failed)(void *context, int problem);
};

/* Borrows `handlers`. Destroy it after the loop has ended, and before the uplink runs again. */
struct follower *follower_create(struct event_base *base, struct uplink *uplink,
                                 enum follow_style style, const struct follow_handlers *handlers,
                                 void *context);
void follower_destroy(struct follower *follower); /* accepts NULL */
bool follower_is_writing(const struct follower *follower);

enum tail_mode {
    TAIL_SNAPSHOT,  /* what is there now */
    TAIL_UNTIL_END, /* until the task ends */
    TAIL_PATIENT,   /* the same for a task known to be alive, whatever the master says meanwhile */
};

struct tail *tail_start(struct follower *follower, const TaskName *name, enum tail_mode mode,
                        void *task);
void tail_set_mode(struct tail *tail, enum tail_mode mode);
