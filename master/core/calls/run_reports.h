/* Compares the runs that an agent reports when it registers with the master's own records. The
 * agent is the authority: the master adopts a run that it did not know, and ends a task that is not
 * reported. */
#pragma once

#include "master/core/base/state.h"

/* This is what the master can conclude about the agent's time away. */
struct absence {
    bool was_reported_lost; /* the master's records say that of the agent's tasks */
    bool is_unrecorded;     /* those records are older than the agent's, or lack the agent */
    bool has_no_stamp;      /* the agent cannot show whether the records are older */
    bool may_be_copy;       /* the agent may not be the process that was last sent launches */
};

int run_reports_check(const Registration *registration, struct error *err);
/* The registration has passed run_reports_check. */
void run_reports_take(struct master *master, struct agent *agent, const Registration *registration,
                      struct absence absence);
