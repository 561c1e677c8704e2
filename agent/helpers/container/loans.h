/* Keeps a user the owner of her files, although her containers give them to subordinate ids.
 *
 * A sandbox or a writable volume is *lent* to a container with a user namespace. When the last
 * container that uses it has ended, each file of a subordinate id becomes the user's, and an
 * extended attribute remembers whose it was. The next loan gives the file to that id again, so a
 * database finds its directory as it left it.
 *
 * loans/UID has a file for each loan, whose name begins with the run's id, and containers/RUN has a
 * link that names that directory. Both outlast a crash, and so a later release may read them. */
#pragma once

#include "agent/helpers/container/context.h"

/* Lends `place`, an O_PATH descriptor. Unless it `is_sandbox`, files that the container leaves
 * untouched keep their owners: they may be those of the user's own rootless podman. */
int loans_begin(const struct container_context *context, int place, bool is_sandbox,
                struct error *err);
/* Returns whether an earlier container gave `place` itself to one of its image's users. */
bool loans_was_lent(int place);
/* Ends the loans of a run that has no process left. `directory` is its containers/RUN. */
int loans_end(int directory, const char *run_id, struct error *err);
