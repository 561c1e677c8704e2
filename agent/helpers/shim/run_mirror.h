/* Replaces the run files that were deleted while their shims lived.
 *
 * A shim goes on writing to the file that it has open, which cannot be given a name again. So a
 * process of its own keeps a copy in runs/, holds the lock on that, and passes kills on. */
#pragma once

/* The launcher calls this, in the work directory. Each new process calls `detach` first. Returns
 * once the copies are there. */
void run_mirror_start_all(void (*detach)(void));
