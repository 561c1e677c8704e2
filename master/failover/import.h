/* --zk_import: moves the state in master.db into ZooKeeper, and marks the file as a copy of it. */
#pragma once

#include "master/failover/election.h"

/* Runs the loop until the import has finished or failed. */
int import_state(struct event_base *base, const struct election_settings *settings,
                 struct error *err);
