/* Gives every protobuf message a short name, and builds, packs, copies and decodes any of them. A
 * message lives on the stack (MSG), in an arena, or on the heap if the arena is NULL. Bytes from
 * outside the process go through pb_decode, never pb_unpack. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"
#include "common/base/error.h"
#include "mezzo/agent.pb-c.h"
#include "mezzo/executor.pb-c.h"
#include "mezzo/master.pb-c.h"
#include "mezzo/records.pb-c.h"
/* This must follow the generated headers. */
#include "mezzo/short_names.h"

/* Builds a message to send, which lives until the end of the enclosing block: MSG(TaskID, .value =
 * id). Fields left out are zero rather than their declared defaults, which only a reader would
 * see. */
#define MSG(type, ...) (&(type){ .base = PROTOBUF_C_MESSAGE_INIT(type##_DESCRIPTOR), __VA_ARGS__ })
#define ARENA_MSG(arena, type, ...) \
    ((type *)arena_copy(arena, MSG(type, __VA_ARGS__), sizeof(type)))
#define FRAME(body, ...) MSG(Frame, .body_case = FRAME_BODY_##body, __VA_ARGS__)
#define ANSWER(id, body, ...) FRAME(body, MAYBE(request, (id) != 0, id), __VA_ARGS__)

/* These set optional scalars, within MSG. */
#define SET(field, value) .has_##field = true, .field = (value)
#define MAYBE(field, present, value) .has_##field = (present), .field = (value)
#define COPY(field, from) MAYBE(field, (from)->has_##field, (from)->field)

/* Adds to a repeated field of a message that is being built in `arena`. */
#define PB_APPEND(arena, message, field, item) \
    ARENA_APPEND(arena, (message)->field, (message)->n_##field, item)

/* protobuf-c has no const messages, though sending changes none. */
#define BORROW(pointer) ((void *)(pointer))

/* Appends the encoded message. */
void pb_pack(const void *message, struct buf *out);
/* Unpacks bytes that this process packed or has checked. With a NULL arena, pb_free the result. */
void *pb_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                struct arena *arena);
/* Packs a message for later, into one allocation that the caller frees; pb_open unpacks it. That is
 * cheaper than a clone where the message is seldom read. */
struct pb_packed *pb_keep(const void *message);
void *pb_open(const struct pb_packed *packed, struct arena *arena);
void *pb_clone(const void *message, struct arena *arena); /* NULL for NULL */
void pb_free(void *message);                              /* accepts NULL */

/* These are for a message without nested or repeated fields that is kept by value: the first gives
 * it copies of its strings, and the second frees those. */
void pb_own_strings(void *message);
void pb_free_strings(void *message);

/* Decodes bytes from outside. It refuses these, and names the field by its path: a missing required
 * field, bad UTF-8 or a NUL in a string, nesting beyond PB_MAX_DEPTH, more than `max_fields` fields
 * in all, and too much overhead. An unknown enum number counts as an absent field.
 *
 * A message's overhead is the memory that it takes beyond the content of its strings and bytes. It
 * may be PB_MAX_OVERHEAD for each PB_MAX_FIELDS of `max_fields`, as far as this process has room.
 * A `max_fields` of SIZE_MAX, for a trusted source, lifts both limits. */
void *pb_decode(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                size_t max_fields, struct arena *arena, struct error *err);
/* Works as pb_decode with PB_MAX_FIELDS, but with another limit than PB_MAX_OVERHEAD. */
void *pb_decode_within(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                       size_t max_overhead, struct arena *arena, struct error *err);
/* Sets the error with which every decoder refuses too much overhead. Its `sys` is ENOMEM. */
int pb_refuse_overhead(size_t max_overhead, struct error *err);

enum { PB_MAX_DEPTH = 32, PB_MAX_FIELDS = 1000000, PB_MAX_OVERHEAD = 64 << 20 };
/* No message in the schemas may declare more. A unit test holds them to it. */
enum { PB_MAX_DECLARED_FIELDS = 128 };

/* ---- Reflection, for the generic codecs */

size_t pb_value_size(ProtobufCType type); /* in a list */
/* Returns how many values the field has: 0 or 1 unless it is repeated. */
size_t pb_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);
/* Returns where one of the field's values is stored. */
void *pb_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
               size_t index);
/* Marks the field present, or makes it one longer, and returns the place for the value. */
void *pb_add(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, struct arena *arena);
ProtobufCMessage *pb_create(const ProtobufCMessageDescriptor *type, struct arena *arena);
const char *pb_enum_name(const ProtobufCEnumDescriptor *type, int number); /* "UNKNOWN" if none */
