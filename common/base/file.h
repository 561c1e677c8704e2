/* Reads and writes whole files, and makes and locks directories. These functions block, so call
 * them at start-up or from a worker. Every error names its path. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* Returns -1 with errno set. Waits for a non-blocking descriptor. */
int write_all(int fd, const void *data, size_t length);

/* Reads a text file of up to 16 MiB. It is the one place that knows how an editor may have saved
 * it: with a byte-order mark, as UTF-16, or with CRLF or CR. The result is UTF-8 with \n line ends,
 * and the caller frees it. Pass what a person wrote on to text_clean. Returns NULL on failure. */
char *file_read_text(const char *path, struct error *err);

/* A draft is a file that takes its name only once it is whole: after a crash, the name has either
 * its old content or all of the new. Start with `fd` at -1. */
struct file_draft {
    char *path;
    int fd; /* for the caller to write to; the mode is 0600 */
};

#define AUTO_DRAFT AUTO(file_draft_discard)

int file_draft_begin(struct file_draft *draft, const char *path, struct error *err);
int file_draft_finish(struct file_draft *draft, const char *path, struct error *err);
void file_draft_discard(struct file_draft *draft); /* removes the file, unless it was finished */

/* Replaces the file atomically, by way of a draft. */
int file_replace(const char *path, const char *text, mode_t mode, struct error *err);

/* Works as mkdir -p does. `mode` is for the last part, and is applied whatever the umask. */
int make_directories(const char *path, mode_t mode, struct error *err);
/* Checks that this user could make the directory if need be, and write to it. Changes nothing. */
int check_directory_usable(const char *path, struct error *err);

/* Locks `directory` for as long as the returned descriptor is open. */
int lock_directory(const char *directory, struct error *err);

/* Resolves `relative` against the directory of this program. The caller frees the result. */
char *path_beside_program(const char *relative);
