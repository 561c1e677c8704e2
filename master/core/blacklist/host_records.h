/* What is held against a machine, by one framework or by the cluster, and what that does to offers.
 * A standing with no entry is forgotten once nothing has happened to it for a while. */
#pragma once

#include "master/core/blacklist/internal.h"

/* `framework` is NULL for the cluster. The first creates it if need be. */
struct host_record *host_record_get(struct master *master, struct machine *machine,
                                    struct framework *framework);
struct host_record *host_record_find(const struct machine *machine,
                                     const struct framework *framework);
/* It is kept for at least this long from now. */
void host_record_keep(struct master *master, struct host_record *host_record, int64_t duration_ms);
/* Call after changing its entries, its hold or its probation. */
void host_record_changed(struct master *master, struct host_record *host_record);
/* An entry of its own, if there is one. Accepts NULL. */
const struct blacklist_entry *host_record_entry(const struct host_record *host_record);

const struct list *host_records_of_machine(const struct machine *machine);
/* Returns whether any of its records has an entry, a back-off or probation. */
bool host_records_restrict(const struct machine *machine);
/* Returns the entry that keeps the framework off the machine, or NULL. */
const struct blacklist_entry *host_records_find_entry(const struct machine *machine,
                                                      const struct framework *framework);
