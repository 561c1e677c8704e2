/* What libmezzo shares with the project's own programs, but does not export. */
#pragma once

#include "common/client/master_connection.h"
#include "common/libmezzo/mezzo.h"
#include "common/resources/convert.h"

enum { SIGNAL_EXIT_BASE = 128 }; /* as in a shell */

/* The calling thread's error, which mezzo_error shows. */
struct error *mezzo_thread_error(void);
/* A BLACKLIST_ADD or BLACKLIST_REMOVE, from any thread. The framework id is filled in. */
int mezzo_queue_listing(struct mezzo *mezzo, const Frame *frame);
/* As mezzo_request. */
int mezzo_queue_demand(struct mezzo *mezzo, const struct resources *size, uint64_t tasks);
/* Before mezzo_run. Acknowledgements become explicit: that of a task's end releases its spool. */
void mezzo_attach(struct mezzo *mezzo, const Attachment *attachment);
/* Before mezzo_run. They are strict. */
void mezzo_use_constraints(struct mezzo *mezzo, const SchedulerOfferConstraints *constraints);
/* Before mezzo_run. Used if there is no client file. */
void mezzo_use_credential(struct mezzo *mezzo, const char *principal, const char *secret);
/* For requests beside the framework's calls. Set once mezzo_run has begun. */
struct master_connection *mezzo_uplink(struct mezzo *mezzo);
/* Of the UPDATE that is being handled, or NULL. */
const Outcome *mezzo_outcome(const struct mezzo *mezzo);
