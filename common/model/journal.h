/* The journal is the one way by which durable changes leave a core: typed records (records.proto),
 * gathered into numbered batches. A store commits each batch whole and in order, and reports its
 * number back. Whatever depends on a write keeps a ticket, and waits until that ticket is
 * committed. */
#pragma once

#include "common/base/alloc.h"

struct journal_sink {
    void *context;
    void (*write)(void *context, const void *record); /* copies the record */
    void (*end_batch)(void *context, uint64_t batch);
};

struct journal {
    struct journal_sink sink;
    uint64_t ended;     /* the number of the last batch that was ended */
    uint64_t committed; /* the last that the store has reported; the core sets it */
    bool open;          /* the next batch has begun */
};

void journal_write(struct journal *journal, const void *record);
/* Promises a write before the batch ends, so that tickets taken meanwhile cover it. */
void journal_open_batch(struct journal *journal);
void journal_end_batch(struct journal *journal);
/* Returns a ticket that covers everything written or promised so far. */
uint64_t journal_ticket(const struct journal *journal);
bool journal_is_committed(const struct journal *journal, uint64_t ticket);
