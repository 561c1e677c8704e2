/* Blacklists a host for everyone over faults that no task could have caused: its agent reports a
 * fault, or reconnects --blacklist_flaps times within --blacklist_window without a planned reason.
 * policy.h decides whether the entry is allowed, and how long it lasts. */
#pragma once

#include "master/core/blacklist/internal.h"

/* Blacklists the machine if one of its connected agents reports a fault. The machine is then in
 * `faulty_machines`, which each review checks again, until no such agent is left. */
void agent_faults_check(struct master *master, struct machine *machine);
