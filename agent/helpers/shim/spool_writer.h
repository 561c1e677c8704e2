/* Writes one spooled output. The format is in agent/runtime/spool_format.h. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "agent/runtime/spool_format.h"

struct spool_writer {
    const char *run_id;
    const char *name;
    int segment; /* -1 until there is something to write to it */
    uint64_t written;
};

/* Makes the run's directory. Returns -1 with errno set. */
int spool_writer_create(const char *run_id);
/* Returns as write(2) does, and stops at the end of a segment. */
ssize_t spool_writer_write(struct spool_writer *spool, const char *data, size_t length);
/* Returns whether at least that many full segments are not consumed yet. */
bool spool_writer_is_ahead_by(const struct spool_writer *spool, uint64_t segments);
/* Returns whether the agent is running and hears from the master. */
bool spool_writer_can_get_credit(void);
