/* Reads a file's content with its gzip, bzip2 or xz compression taken off. The checksums come after
 * the data, so nothing is known to be right until a read has returned 0. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

enum compression { UNCOMPRESSED, GZIP, BZIP2, XZ };

struct reader;

/* Borrows `fd`, and reads it from the start. */
struct reader *decompress_open(int fd);
void decompress_close(struct reader *reader); /* closes its sources too */
/* Tells the compression by the first bytes. Call it before any read. */
enum compression decompress_detect(struct reader *reader);
/* Takes off one layer of compression, which there must be. The result owns `source`. */
struct reader *decompress_add_layer(struct reader *source);
/* Returns the length of the next block, which lasts until the next call; or 0 at the end. After a
 * failure, every call fails. */
ssize_t decompress_next(struct reader *reader, const void **block, struct error *err);

struct archive;
/* Has libarchive read from `reader`. Returns libarchive's result. */
int decompress_attach(struct reader *reader, struct archive *archive);
