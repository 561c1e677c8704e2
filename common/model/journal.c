#include "common/model/journal.h"

void journal_open_batch(struct journal *journal)
{
    journal->open = true;
}

void journal_write(struct journal *journal, const void *record)
{
    journal_open_batch(journal);
    journal->sink.write(journal->sink.context, record);
}

void journal_end_batch(struct journal *journal)
{
    if (!journal->open)
        return;
    journal->open = false;
    journal->ended++;
    journal->sink.end_batch(journal->sink.context, journal->ended);
}

uint64_t journal_ticket(const struct journal *journal)
{
    return journal->open ? journal->ended + 1 : journal->ended;
}

bool journal_is_committed(const struct journal *journal, uint64_t ticket)
{
    return ticket <= journal->committed;
}
