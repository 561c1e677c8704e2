/* runs/ID: what is known of one run, outside the agent. Lines are only ever added:
 *
 *   mezzo-run 1
 *   cgroup HIERARCHY PATH     for each of them
 *   shares-limits
 *   spawned PID
 *   started
 *   result VERDICT PEAK_MEMORY CPU_MS
 *   ended ENDING STATUS KILLED OUTPUT_BYTES MESSAGE
 *
 * Each is one write, and one without its newline does not count, so the end appears atomically.
 * The first line claims the disk space that the others will need. The shim holds a POSIX lock on
 * the file for as long as it lives, which also tells its pid with no fear of reuse.
 *
 * A shim outlives upgrades of the agent, so later versions must go on reading this. */
#pragma once

#include <sys/types.h>

#include "agent/core/run_end.h"
#include "agent/shim/cgroup.h"

struct run_facts {
    pid_t shim; /* 0 if none is alive */
    pid_t task; /* 0 until it was spawned */
    bool started;
    bool ended;
    struct run_end end;
    struct cgroup cgroup;
    char text[4096]; /* holds end.message and the paths */
};

/* Opens for adding, and creates it if need be. Returns -1 with errno set. */
int run_file_open(const char *run_id);
int run_file_read(const char *run_id, struct run_facts *facts);
/* For the shim, which would lose its lock by closing a second descriptor. */
void run_file_parse(int fd, struct run_facts *facts);
void run_file_remove(const char *run_id);

bool run_file_lock(int fd);
int run_file_note_cgroup(int fd, const struct cgroup *cgroup);
int run_file_note_spawned(int fd, pid_t pid);
void run_file_note_started(int fd);
/* Keeps trying until the disk takes it. */
void run_file_note_ended(int fd, const struct run_end *end);

/* runs/.ID: what a run that has not started yet is busy with. Each note replaces the last. */
#define NOTE_PREFIX '.'

struct run_note {
    bool stalled;
    char message[1023];
};

void run_note_write(const char *run_id, const struct run_note *note);
bool run_note_read(const char *run_id, struct run_note *note);
