/* Every protobuf message under a short name, and the few things done to any of them. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"
#include "common/base/error.h"
#include "mezzo/agent.pb-c.h"
#include "mezzo/executor.pb-c.h"
#include "mezzo/master.pb-c.h"
#include "mezzo/records.pb-c.h"
/* After the generated headers. */
#include "mezzo/short_names.h"

/* A message to send, alive until the end of the enclosing block: MSG(TaskID, .value = id).
 * Fields left out are zero rather than their declared defaults, which only a reader would see. */
#define MSG(type, ...) (&(type){ .base = PROTOBUF_C_MESSAGE_INIT(type##_DESCRIPTOR), __VA_ARGS__ })
#define ARENA_MSG(arena, type, ...) \
    ((type *)arena_copy(arena, MSG(type, __VA_ARGS__), sizeof(type)))
#define FRAME(body, ...) MSG(Frame, .body_case = FRAME_BODY_##body, __VA_ARGS__)
#define ANSWER(id, body, ...) FRAME(body, MAYBE(request, (id) != 0, id), __VA_ARGS__)

/* Optional scalars, within MSG. */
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
/* For bytes that this process packed or has checked. With a NULL arena, pb_free the result. */
void *pb_unpack(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                struct arena *arena);
/* A message kept for later, in one allocation that the caller frees. Cheaper than a clone where it
 * is seldom looked into. */
struct pb_packed *pb_keep(const void *message);
void *pb_open(const struct pb_packed *packed, struct arena *arena);
void *pb_clone(const void *message, struct arena *arena); /* NULL for NULL */
void pb_free(void *message);                              /* accepts NULL */

/* For a message without nested or repeated fields that is kept by value: the first gives it
 * copies of its strings, and the second frees those. */
void pb_own_strings(void *message);
void pb_free_strings(void *message);

/* For bytes from outside. Refuses, naming the field by its path: a missing required field, bad
 * UTF-8 or a NUL in a string, nesting beyond PB_MAX_DEPTH, more than `max_fields` fields in all,
 * and too much overhead. An unknown enum number counts as an absent field.
 *
 * A message's overhead is the memory that it takes beyond the content of its strings and bytes. It
 * may be PB_MAX_OVERHEAD for each PB_MAX_FIELDS of `max_fields`, as far as this process has room.
 * A `max_fields` of SIZE_MAX, for a trusted source, lifts both limits. */
void *pb_decode(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                size_t max_fields, struct arena *arena, struct error *err);
/* With PB_MAX_FIELDS, and another limit than PB_MAX_OVERHEAD. */
void *pb_decode_within(const ProtobufCMessageDescriptor *type, const void *data, size_t length,
                       size_t max_overhead, struct arena *arena, struct error *err);
/* For every decoder's refusal of too much overhead. Its `sys` is ENOMEM. */
int pb_refuse_overhead(size_t max_overhead, struct error *err);

enum { PB_MAX_DEPTH = 32, PB_MAX_FIELDS = 1000000, PB_MAX_OVERHEAD = 64 << 20 };
/* No message in the schemas may declare more. A unit test holds them to it. */
enum { PB_MAX_DECLARED_FIELDS = 128 };

/* ---- Reflection, for the generic codecs */

size_t pb_value_size(ProtobufCType type); /* in a list */
/* How many values the field has: 0 or 1 unless it is repeated. */
size_t pb_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);
/* Where one of those values is stored. */
void *pb_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
               size_t index);
/* Marks the field present, or makes it one longer, and returns the place for the value. */
void *pb_add(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field, struct arena *arena);
ProtobufCMessage *pb_create(const ProtobufCMessageDescriptor *type, struct arena *arena);
const char *pb_enum_name(const ProtobufCEnumDescriptor *type, int number); /* "UNKNOWN" if none */
