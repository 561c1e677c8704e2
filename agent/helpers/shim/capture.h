/* Copies one of a task's two outputs from its pipe to its log and, if its scheduler is attached, to
 * its spool. What cannot be stored yet is pending, and the pipe is not read meanwhile, so the task
 * waits as it would for any slow reader. */
#pragma once

#include "agent/helpers/shim/log_writer.h"
#include "agent/helpers/shim/spool_writer.h"
#include "agent/runtime/packet.h"

/* What output may stay pending for. Each value includes the reasons after it. */
enum capture_wait {
    WAITS_FOR_READER,
    WAITS_FOR_RESERVE, /* see disk_reserve; and for the reader, if the disk is short of room */
    WAITS_FOR_DISK,    /* when a write fails for want of room */
    WAITS_FOR_NOTHING,
};

struct capture {
    int pipe[2];
    bool is_spooled;
    int64_t min_free_disk;
    double headroom;
    struct spool_writer spool;
    struct log_writer log;

    char *piece; /* what was last read, of which `spooled` and `logged` bytes are dealt with */
    size_t length;
    size_t spooled;
    size_t logged;
    uint64_t total;      /* bytes that were read or added */
    uint64_t checked_at; /* `total` when the disk last had room */
    bool ends_line;

    uint64_t unspooled; /* bytes that could not be stored */
    uint64_t unlogged;
    int problem; /* the errno that lost them */
};

/* Returns -1 with errno set. */
int capture_open(struct capture *capture, const char *name, const struct packet *start);
bool capture_has_pending(const struct capture *capture);
/* Stores what is pending, or else reads up to one piece and stores that. Returns false if nothing
 * was pending and nothing was read. */
bool capture_pump(struct capture *capture, enum capture_wait waits_for);
/* Adds lines of Mezzo's own, which the next capture_pump stores. Nothing may be pending. */
void capture_remark(struct capture *capture, const char *lines);
/* Leaves the log in order. Returns false if that has to wait. */
bool capture_finish(struct capture *capture, enum capture_wait waits_for);
