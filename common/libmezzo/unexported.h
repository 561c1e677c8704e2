/* The functions of libmezzo that masterctl and libmesos use beside mezzo.h. They link libmezzo
 * statically; libmezzo.so does not export these, so they may change. */
#pragma once

#include "common/client/master_connection.h"
#include "common/libmezzo/mezzo.h"
#include "common/resources/convert.h"

enum { SIGNAL_EXIT_BASE = 128 }; /* as in a shell */

/* Returns the calling thread's error, which mezzo_error shows. */
struct error *mezzo_thread_error(void);
/* Queues a BLACKLIST_ADD or BLACKLIST_REMOVE, from any thread. The framework id is filled in. */
int mezzo_queue_blacklist_change(struct mezzo *mezzo, const Frame *frame);
/* Does what mezzo_request does, for resources that are parsed already. */
int mezzo_queue_demand(struct mezzo *mezzo, const struct resources *size, uint64_t tasks);
/* Call this before mezzo_run. Acknowledgements become explicit: that of a task's end releases its
 * spool. */
void mezzo_attach(struct mezzo *mezzo, const Attachment *attachment);
/* Call this before mezzo_run. The constraints are strict, as FrameworkCall describes. */
void mezzo_use_constraints(struct mezzo *mezzo, const SchedulerOfferConstraints *constraints);
/* Call this before mezzo_run. The credential is used if there is no client file. */
void mezzo_use_credential(struct mezzo *mezzo, const char *principal, const char *secret);
/* Returns the connection, for requests beside the framework's calls. It is NULL until mezzo_run has
 * begun. */
struct master_connection *mezzo_connection(struct mezzo *mezzo);
/* Returns the outcome of the UPDATE that is being handled, or NULL. */
const Outcome *mezzo_outcome(const struct mezzo *mezzo);
