/* What the agent and its launcher say to each other. A packet is a native 4-byte length and then
 * NUL-terminated strings: a verb, a run id, and any number of "key=value". Both ends come from the
 * same build, so this is not a stable format.
 *
 *   agent to launcher   start    user, program, arg..., env..., and the rest of agent/launch/spec.c
 *                       watch    as start, but never runs anything
 *                       kill     grace_ms
 *                       release
 *                       resize   the limits and the volumes, as in start
 *                       probe    kind, timeout_ms, is_helper; the user and command, as in start
 *   launcher to agent   busy     message, stalled
 *                       started  pid; container and address, for a run in an image
 *                       ended    the members of `struct run_end`; the same, if it started
 *                       postponed  in answer to start, while the disk is full or unusable
 *                       resized  result; message, if that failed
 *                       probed   kind, message; code if there was an answer
 *                       fatal    message */
#pragma once

#include "common/base/buf.h"

/* Under the agent's work directory. Each holds one entry per run, named by its id. */
#define RUNS_DIRECTORY "runs"
#define SANDBOXES_DIRECTORY "sandboxes"
#define CONTAINERS_DIRECTORY "containers"
#define CREDENTIALS_DIRECTORY "credentials"
/* Only for a run in an image. Its place among the `env` is that of the image's own variables. */
#define IMAGE_ENV_KEY "image_env"
/* In every task's environment. */
#define RUN_ID_VARIABLE "MEZZO_RUN_ID"

enum { SANDBOX_MODE = 0700 };

struct packet {
    const char *verb;
    const char *run_id;
    const char *end;
};

/* Into an empty buffer, which is a whole packet after each call. */
void packet_begin(struct buf *out, const char *verb, const char *run_id);
void packet_add(struct buf *out, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);

/* The size of the packet at the start of `data`, once that much is known; otherwise 0. */
size_t packet_size(const void *data, size_t length);
struct packet packet_open(const void *data);
/* Adds the whole of an open packet to an empty buffer. */
void packet_copy(struct buf *out, const struct packet *packet);
/* Adds each "key=value" of an open packet. */
void packet_add_all(struct buf *out, const struct packet *packet);
/* Into an empty buffer. Returns false if the descriptor ends first. */
bool packet_read(int fd, struct buf *into);
/* The next value for `key` after the value `previous`, or the first if that is NULL; or NULL. */
const char *packet_next(const struct packet *packet, const char *key, const char *previous);
const char *packet_text(const struct packet *packet, const char *key); /* "" if absent */
int64_t packet_number(const struct packet *packet, const char *key);   /* 0 if absent */
