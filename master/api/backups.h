/* Copies of the live database, which masterctl reads in parts. A dedicated thread makes and reads
 * them. Each copy is a file that is unlinked as soon as it is complete, so none outlives the
 * master. */
#pragma once

#include "master/api/server_state.h"

/* Implements `back_up` of `struct master_io`, and answers later through master_answer. */
void backups_serve(void *server, uint64_t peer, const Frame *request);
void backups_free(struct server *server);
