/* Owns the host records. A record has all that the blacklist knows of one machine in one scope: a
 * framework, or the cluster. A record with no entry is freed once nothing has happened to it for a
 * while. */
#pragma once

#include "master/core/blacklist/internal.h"

/* `framework` is NULL for the cluster. If there is no such record, host_record_get creates it, and
 * host_record_find returns NULL. */
struct host_record *host_record_get(struct master *master, struct machine *machine,
                                    struct framework *framework);
struct host_record *host_record_find(const struct machine *machine,
                                     const struct framework *framework);
/* Keeps the record for at least this long from now. */
void host_record_keep(struct master *master, struct host_record *host_record, int64_t duration_ms);
/* Call this after changing the record's entries, its back-off or its probation. */
void host_record_changed(struct master *master, struct host_record *host_record);
/* Returns one of the record's entries, or NULL. Accepts NULL. */
const struct blacklist_entry *host_record_entry(const struct host_record *host_record);

const struct list *host_records_of_machine(const struct machine *machine);
/* Returns whether any of the machine's records has an entry, a back-off or probation. */
bool host_records_restrict(const struct machine *machine);
/* Returns the entry that keeps the framework off the machine, or NULL. */
const struct blacklist_entry *host_records_find_entry(const struct machine *machine,
                                                      const struct framework *framework);
