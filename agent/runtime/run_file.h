/* runs/ID: what is known of one run, outside the agent. Lines are only ever added:
 *
 *   mezzo-run 1
 *   cgroup HIERARCHY PATH     for each of them
 *   shares-limits
 *   spawned PID
 *   container PID ID ADDRESS  for a run in an image; the address may be empty
 *   started
 *   result FAILURE PEAK_MEMORY CPU_MS [HAD_INPUT INPUT_BYTES [THROTTLED_MS]]
 *   ended ENDING STATUS KILLED OUTPUT_BYTES MESSAGE
 *
 * A line is one write, and does not count without its newline, so the end appears atomically.
 * The first line claims the disk space that the others will need. The shim holds a POSIX lock on
 * the file for as long as it lives, which also tells its pid with no fear of reuse.
 *
 * A shim outlives upgrades of the agent, so later versions must go on reading this. */
#pragma once

#include <sys/types.h>

#include "agent/runtime/cgroup.h"
#include "agent/runtime/run_end.h"
#include "agent/runtime/work_dir.h"

struct run_facts {
    pid_t shim; /* 0 if none is alive */
    pid_t task; /* 0 until it was spawned */
    pid_t init; /* the first process of its container; 0 if there is none */
    const char *container_id;
    const char *address;
    bool started;
    bool ended;
    struct run_end end;
    struct cgroup cgroup;
    char text[4096]; /* the texts and the paths above point into this */
};

/* Opens the file for appending, and creates it if need be. Returns -1 with errno set. */
int run_file_open(const char *run_id);
int run_file_read(const char *run_id, struct run_facts *facts);
/* Reads a file that is open already. The shim would lose its lock by closing a second
 * descriptor. */
void run_file_parse(int fd, struct run_facts *facts);
void run_file_remove(const char *run_id);

/* Returns false if another process has the lock. */
bool run_file_lock(int fd);
int run_file_record_cgroup(int fd, const struct cgroup *cgroup);
int run_file_record_spawned(int fd, pid_t pid);
int run_file_record_container(int fd, pid_t init, const char *id, const char *address);
void run_file_record_started(int fd);
/* Records what a container's processes used, for a shim that has no cgroup to ask. */
void run_file_record_usage(int fd, int64_t peak_memory, int64_t cpu_ms);
/* Keeps trying until the disk takes the lines. */
void run_file_record_ended(int fd, const struct run_end *end);

/* runs/.ID: what a run that has not started yet is busy with, or what a killed one is stuck on.
 * Each note replaces the last. */
#define NOTE_PREFIX '.'

struct run_note {
    bool stalled;
    char message[1023];
    bool cannot_die; /* the note of a released shim ends before this */
};

void run_file_write_note(const char *run_id, const struct run_note *note);
bool run_file_read_note(const char *run_id, struct run_note *note);
