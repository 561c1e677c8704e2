/* Copies of the live database, which masterctl reads in parts. They are made and read on a thread
 * that does nothing else, each into a file that has no name once it is whole. */
#pragma once

#include "master/api/server_state.h"

/* For `struct master_io`. */
void backups_serve(void *server, uint64_t peer, const Frame *request);
void backups_free(struct server *server);
