/* Copies one of a task's two outputs from its pipe to the sandbox, and rotates it there.
 *
 * A file that is full becomes NAME.1, the next NAME.2, and so on; the oldest are removed. All have
 * the same size, so an offset into the whole output tells its file. .NAME.rotated holds the highest
 * number, and is written after the renaming and before the next NAME is made. agent/api/sandbox.c
 * reads all this. */
#pragma once

#include "agent/shim/packet.h"

enum { MAX_OUTPUT_FILES = 1000 };

#define ROTATION_MARK ".%s.rotated"

struct capture {
    const char *name;
    const char *run_id;
    uint64_t file_size;
    uint64_t kept_files;
    int pipe[2];
    int file; /* -1 until there is something to write */
    uint64_t written;
    uint64_t rotations;
    bool ends_line;
    uint64_t lost;
    int problem; /* why */
};

/* Returns -1 with errno set. */
int capture_open(struct capture *capture, const char *name, const struct packet *start);
/* Copies what is there, up to one piece. Returns whether there was any. */
bool capture_pump(struct capture *capture);
/* Puts the file back if the task has removed it, as `rm *` does. Returns -1 with errno set. */
int capture_keep(struct capture *capture);
/* Adds lines of Mezzo's own. */
void capture_remark(struct capture *capture, const char *lines);
