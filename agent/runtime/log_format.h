/* A task's logs: the files stdout and stderr in its sandbox, where its user may do anything to
 * them.
 *
 * A file that is full becomes NAME.1, the next NAME.2, and so on. All have the same size, so an
 * offset into the whole output tells its file. Mezzo removes the oldest first.
 *
 * .NAME.rotated holds the highest number and that size, and is written after the renaming and
 * before the next NAME is made. Shims of version 1 left the size out. The empty file
 * .NAME.incomplete says that output is missing from within the files. */
#pragma once

#include <inttypes.h>

#define ROTATED_LOG "%s.%" PRIu64
#define ROTATION_MARK ".%s.rotated"
#define INCOMPLETE_MARK ".%s.incomplete"
