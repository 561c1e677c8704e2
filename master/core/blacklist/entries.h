/* The entries of the blacklist: their effect, their expiry, their records and their history. */
#pragma once

#include "master/core/base/state.h"

extern const char *const origin_names[ORIGINS];

struct listing_order {
    enum origin origin;
    const char *added_by; /* NULL if automatic */
    const char *reason;
    const char *evidence; /* may be NULL */
    int64_t duration_ms;  /* or NEVER */
};

/* Replaces the standing's entry of that origin. Rescinds offers, and leaves tasks alone. */
struct entry *blacklist_add(struct master *master, struct standing *standing,
                            struct listing_order order);
/* Moves it to the history. `ending` says why. */
void blacklist_end(struct master *master, struct entry *entry, const char *ending);
void blacklist_save(struct master *master, const struct entry *entry);
int blacklist_restore(struct master *master, const EntryRow *row, struct error *err);

/* "blacklisted until T by operator olga: REASON". The caller frees it. */
char *entry_describe(const struct entry *entry);
EntryView *entry_view(const struct entry *entry, const struct peer *reader, struct arena *arena);

void blacklist_trim_history(struct master *master);
void blacklist_destroy(struct master *master);
