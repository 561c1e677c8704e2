#include "agent/helpers/shim/capture.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/disk.h"

enum { PIECE = 64 << 10, PER_MILLE = 1000, CREDIT_SEGMENTS = 16 };
/* Spools and their logs stop growing 1/MARGIN_PART of the disk before the agent would reclaim room
 * from anyone. A log may then keep 1/LOG_PART of what is still free. */
enum { MARGIN_PART = 20, LOG_PART = 32 };
/* The first bytes are stored without a check of the disk, so a task that writes little never waits
 * for others. */
enum { BYTES_BETWEEN_CHECKS = 1 << 20 };

int capture_open(struct capture *capture, const char *name, const struct packet *start)
{
    *capture = (struct capture){
        .pipe = { -1, -1 },
        .is_spooled = packet_flag(start, KEY_IS_ATTACHED),
        .min_free_disk = packet_number(start, KEY_MIN_FREE_DISK),
        .headroom = (double)packet_number(start, KEY_HEADROOM_PER_MILLE) / PER_MILLE,
        .spool = { .run_id = start->run_id, .name = name, .segment = -1 },
        .log = { .run_id = start->run_id,
                 .name = name,
                 .file_size = packet_number(start, KEY_OUTPUT_SIZE),
                 .kept_files = (uint64_t)packet_number(start, KEY_OUTPUT_FILES),
                 .file = -1 },
        .ends_line = true,
    };
    return pipe2(capture->pipe, O_CLOEXEC) < 0 ? -1 : fcntl(capture->pipe[0], F_SETFL, O_NONBLOCK);
}

bool capture_has_pending(const struct capture *capture)
{
    return capture->logged < capture->length;
}

static int64_t spare_room(const struct capture *capture, struct disk_space disk)
{
    return disk.free - disk_reserve(disk, capture->min_free_disk);
}

static bool is_short(const struct capture *capture, struct disk_space disk)
{
    return disk.size && (disk.used_share > 1 - capture->headroom - 1.0 / MARGIN_PART ||
                         spare_room(capture, disk) < disk.size / MARGIN_PART);
}

/* The log of a spooled output is a second copy, so it is cut first when room is short. */
static struct disk_space make_room(struct capture *capture)
{
    struct disk_space disk = disk_space_of(".");
    while (capture->is_spooled && is_short(capture, disk) &&
           (log_writer_remove_oldest(&capture->log) ||
            log_writer_empty_if_over(&capture->log, MAX(spare_room(capture, disk) / LOG_PART,
                                                        (int64_t)BYTES_BETWEEN_CHECKS))))
        disk = disk_space_of(".");
    return disk;
}

/* On a disk that is short of room, a spool holds little more than what is being read. */
static bool is_too_far_ahead(const struct capture *capture, struct disk_space disk,
                             enum capture_wait waits_for)
{
    if (is_short(capture, disk))
        return spool_writer_is_ahead_by(&capture->spool, 1);
    return waits_for == WAITS_FOR_READER &&
           spool_writer_is_ahead_by(&capture->spool, CREDIT_SEGMENTS) &&
           spool_writer_can_get_credit();
}

static bool may_go_on(struct capture *capture, enum capture_wait waits_for)
{
    if (capture->total - capture->checked_at < BYTES_BETWEEN_CHECKS || waits_for >= WAITS_FOR_DISK)
        return true;
    struct disk_space disk = make_room(capture);
    if (disk_is_full(disk, capture->min_free_disk) || is_too_far_ahead(capture, disk, waits_for))
        return false;
    capture->checked_at = capture->total;
    return true;
}

/* Call this after a failure, with errno set. */
static bool is_worth_waiting(struct capture *capture, enum capture_wait waits_for)
{
    int problem = errno;
    bool may_pass =
        problem == ENOSPC || problem == EDQUOT || problem == ENFILE || problem == ENOMEM;
    if (may_pass && waits_for != WAITS_FOR_NOTHING) {
        make_room(capture);
        return true;
    }
    if (!capture->unspooled)
        capture->problem = problem;
    return false;
}

static bool store_in_spool(struct capture *capture, enum capture_wait waits_for)
{
    /* After a gap, nothing more would be at its right offset. */
    while (capture->spooled < capture->length && !capture->unspooled) {
        ssize_t put = spool_writer_write(&capture->spool, capture->piece + capture->spooled,
                                         capture->length - capture->spooled);
        /* If the spool has been deleted, the agent serves the log in its place. */
        if (put < 0 && errno == ENOENT) {
            capture->is_spooled = false;
            capture->spooled = capture->length;
            return true;
        }
        if (put < 0 && is_worth_waiting(capture, waits_for))
            return false;
        if (put < 0)
            break;
        capture->spooled += (size_t)put;
    }
    capture->unspooled += capture->length - capture->spooled;
    capture->spooled = capture->length;
    return true;
}

static void store_in_log(struct capture *capture, enum capture_wait waits_for)
{
    while (capture->logged < capture->length) {
        size_t left = capture->length - capture->logged;
        ssize_t put = log_writer_add(&capture->log, capture->piece + capture->logged, left);
        if (put < 0 && is_worth_waiting(capture, waits_for))
            return;
        if (put < 0 && !capture->log.is_incomplete)
            log_writer_mark_incomplete(&capture->log);
        if (put < 0) {
            capture->unlogged += left;
            capture->logged += left;
        } else {
            capture->logged += (size_t)put;
        }
    }
}

/* The buffer is allocated late, so a task that writes nothing does not pay for it. */
static char *space_for_piece(struct capture *capture)
{
    if (!capture->piece)
        capture->piece = xmalloc(PIECE);
    return capture->piece;
}

static void set_pending(struct capture *capture, size_t length)
{
    assert(length > 0 && length <= PIECE);
    capture->length = length;
    capture->spooled = capture->is_spooled ? 0 : length;
    capture->logged = 0;
    capture->total += length;
    capture->ends_line = capture->piece[length - 1] == '\n';
}

bool capture_pump(struct capture *capture, enum capture_wait waits_for)
{
    if (!capture_has_pending(capture)) {
        ssize_t got =
            capture->pipe[0] < 0 ? -1 : read(capture->pipe[0], space_for_piece(capture), PIECE);
        if (got == 0)
            close_if_open(&capture->pipe[0]);
        if (got <= 0)
            return false;
        set_pending(capture, (size_t)got);
    }
    if (may_go_on(capture, waits_for) && store_in_spool(capture, waits_for))
        store_in_log(capture, waits_for);
    return true;
}

void capture_remark(struct capture *capture, const char *lines)
{
    char *piece = space_for_piece(capture);
    snprintf(piece, PIECE, "%s%s\n", capture->ends_line ? "" : "\n", lines);
    set_pending(capture, strlen(piece));
}

bool capture_finish(struct capture *capture, enum capture_wait waits_for)
{
    bool has_failed = log_writer_repair(&capture->log) < 0;
    if (has_failed && is_worth_waiting(capture, waits_for))
        return false;
    /* The task may have removed an earlier mark. */
    if (has_failed || capture->log.is_incomplete)
        log_writer_mark_incomplete(&capture->log);
    return true;
}
