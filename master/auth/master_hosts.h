/* The names and addresses that belong to masters, and so go into no agent's certificate: whatever
 * this master's certificate is for, and those of each master that it has seen in an election. The
 * latter are kept in work_dir/tls/masters, one to a line, since a master may be down when an agent
 * on its host asks. */
#pragma once

#include "master/auth/keyring.h"

struct master_hosts;

/* Borrows both arguments, and reads the file. */
struct master_hosts *master_hosts_load(const struct keyring *keyring,
                                       const struct keyring_files *files);
void master_hosts_destroy(struct master_hosts *hosts); /* accepts NULL */

/* Writes the file if the master is new. */
void master_hosts_add(struct master_hosts *hosts, const MasterInfo *master);
bool master_hosts_contain(const struct master_hosts *hosts, const char *host);

/* Returns the one spelling of a name or an address: in lower case and without a final dot, or as
 * address_ip writes it. The caller frees it. */
char *host_canonical(const char *host);
