/* Owns the entries of the blacklist, of every origin: their effect on offers, their expiry, their
 * stored rows and their history. The caller decides how long an entry lasts. */
#pragma once

#include "master/core/blacklist/internal.h"

struct entry_spec {
    enum blacklist_origin origin;
    const char *added_by; /* NULL if automatic */
    const char *reason;
    const char *evidence; /* may be NULL */
    int64_t duration_ms;  /* or NEVER */
};

/* Adds an entry, which replaces the record's entry of that origin. Rescinds offers, and leaves
 * tasks alone. */
struct blacklist_entry *entry_add(struct master *master, struct host_record *host_record,
                                  struct entry_spec spec);
/* Moves the entry to the history. `ending` says why. */
void entry_end(struct master *master, struct blacklist_entry *entry, const char *ending);
void entry_save(struct master *master, const struct blacklist_entry *entry);

/* Returns text such as "blacklisted by olga until T: REASON". The caller frees it. */
char *entry_describe(const struct blacklist_entry *entry);

void entries_destroy(struct master *master);
