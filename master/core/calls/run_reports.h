/* Squares the runs that an agent reports when it registers with the master's own records. */
#pragma once

#include "master/core/base/state.h"

/* What the master can conclude about the agent's time away. */
struct absence {
    bool was_given_up;  /* the master's records say that its tasks were reported lost */
    bool is_unrecorded; /* those records are older than the agent's, or lack the agent */
    bool has_no_stamp;  /* so it cannot show whether they are */
    bool may_be_copy;   /* it may not be the process that the master last sent launches to */
};

int run_reports_check(const Registration *registration, struct error *err);
void run_reports_take(struct master *master, struct agent *agent, const Registration *registration,
                      struct absence absence);
