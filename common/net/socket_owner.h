/* Finds the Unix user at the other end of a TCP connection from this host. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns false for a peer on another host or in another network namespace, and for one that has
 * closed its socket already. Asks only the kernel, so it does not block. */
bool socket_owner(int fd, uid_t *uid);
