/* Packets: what the agent, its launcher and the helper programs say to each other. A packet is a
 * native 4-byte length and then NUL-terminated strings: a verb, a run id, and any number of
 * "key=value". packet_keys.h names the verbs and the keys.
 *
 * The writer of a packet is always one of our programs, so its form is not checked. */
#pragma once

#include "agent/runtime/packet_keys.h"
#include "agent/runtime/work_dir.h"
#include "common/base/buf.h"

/* An open packet. It borrows the bytes, as do the texts that are read from it. */
struct packet {
    enum packet_verb verb;
    const char *run_id;
    const char *begin;
    const char *end;
};

/* ---- Writing. The buffer holds a whole packet after each call. */

/* Begins a packet in an empty buffer. */
void packet_begin(struct buf *out, enum packet_verb verb, const char *run_id);
void packet_add_text(struct buf *out, struct text_key key, const char *format, ...)
    PRINTF_LIKE(3, 4);
void packet_add_number(struct buf *out, struct number_key key, int64_t value);
void packet_add_flag(struct buf *out, struct flag_key key, bool value);
void packet_add_item(struct buf *out, struct list_key key, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Adds each "key=value" of an open packet. */
void packet_add_all(struct buf *out, const struct packet *packet);
/* Copies the whole of an open packet into an empty buffer. */
void packet_copy(struct buf *out, const struct packet *packet);

/* ---- Reading. If a key that is no list occurs twice, the first value counts. */

/* Reads one packet into an empty buffer. Returns false if the descriptor ends first. */
bool packet_read(int fd, struct buf *into);
/* Returns the size of the packet at the start of `data`, or 0 if `length` is too short to tell. */
size_t packet_size(const void *data, size_t length);
struct packet packet_open(const void *data);

const char *packet_text(const struct packet *packet, struct text_key key); /* "" if absent */
const char *packet_text_or_null(const struct packet *packet, struct text_key key);
int64_t packet_number(const struct packet *packet, struct number_key key); /* 0 if absent */
bool packet_has_number(const struct packet *packet, struct number_key key);
bool packet_flag(const struct packet *packet, struct flag_key key); /* false if absent */
/* Returns the first item of a list, or NULL. */
const char *packet_first(const struct packet *packet, struct list_key key);
/* Returns the next item of a list after the value `previous`, which may be that of another key; or
 * NULL. */
const char *packet_next(const struct packet *packet, struct list_key key, const char *previous);
