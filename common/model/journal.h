/* The one way by which durable changes leave a core: typed records (records.proto), gathered into
 * numbered batches. A store commits each batch whole and in order, and reports its number back.
 * Whatever depends on a write keeps a ticket, and waits until that ticket is committed. */
#pragma once

#include "common/base/alloc.h"

struct journal_sink {
    void *context;
    void (*write)(void *context, const void *record); /* copies the record */
    void (*end_batch)(void *context, uint64_t batch);
};

struct journal {
    struct journal_sink sink;
    uint64_t ended;
    uint64_t committed;
    bool open;
};

void journal_write(struct journal *journal, const void *record);
/* Promises a write before the batch ends, so that tickets taken meanwhile cover it. */
void journal_open_batch(struct journal *journal);
void journal_end_batch(struct journal *journal);
/* Covers everything written or promised so far. */
uint64_t journal_ticket(const struct journal *journal);
bool journal_is_committed(const struct journal *journal, uint64_t ticket);
