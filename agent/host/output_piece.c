#include "agent/host/output_piece.h"

#include <unistd.h>

const char *const output_names[OUTPUT_STREAMS] = { "stdout", "stderr" };

int output_piece_read(struct output_piece *piece, int file, off_t size, size_t max_bytes)
{
    uint64_t end = piece->base + (uint64_t)size;
    size_t wanted = (size_t)MIN(end - MIN(piece->offset, end), (uint64_t)max_bytes);
    ssize_t got = wanted ? pread(file, buf_extend(&piece->data, wanted), wanted,
                                 (off_t)(piece->offset - piece->base))
                         : 0;
    if (got < 0)
        return -1;
    buf_truncate(&piece->data, (size_t)got);
    piece->offset += (uint64_t)got;
    piece->more = piece->offset < end;
    return 0;
}
