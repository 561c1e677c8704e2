/* Writes any message as JSON and reads it back, in Mesos's mapping: fields under their own names,
 * enums by name, bytes as base64, 64-bit integers as numbers, and maps as objects. A message that
 * is read lives in the caller's arena. The reader is safe for text from a peer. */
#pragma once

#include "common/codec/pb.h"

/* Writes the value of a field in some other form and returns true, or returns false. */
typedef bool json_field_fn(struct buf *out, const ProtobufCMessage *message,
                           const ProtobufCFieldDescriptor *field);

struct json_style {
    bool keep_empty_lists;
    json_field_fn *write_field; /* may be NULL */
};

/* Writes one line of ASCII. A NULL style is Mesos's. */
void json_write_message(struct buf *out, const void *message, const struct json_style *style);
void json_write_string(struct buf *out, const char *text);

/* These write shapes that are no message. Each adds a member, or with a NULL key an element, after
 * a comma if one is needed. A NULL text or message is left out. json_raw(out, key, "{") opens an
 * object. */
void json_key(struct buf *out, const char *key);
void json_raw(struct buf *out, const char *key, const char *json);
void json_text(struct buf *out, const char *key, const char *text);
void json_number(struct buf *out, const char *key, double number);
void json_int64(struct buf *out, const char *key, int64_t number);
void json_bool(struct buf *out, const char *key, bool flag);
void json_message(struct buf *out, const char *key, const void *message);

/* Reads as leniently as Mesos does: unknown names and nulls are skipped, numbers and booleans may
 * be quoted, and a lone value stands for a list of one. An error names the field by its path. */
void *json_read_message(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                        struct arena *arena, struct error *err);
/* Works as json_read_message, with another limit than PB_MAX_OVERHEAD. */
void *json_read_within(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                       size_t max_overhead, struct arena *arena, struct error *err);

/* Works as json_read_message, and after a failure leaves the field's path in `path`. That starts
 * empty, and the caller frees it. */
void *json_read_with_path(const ProtobufCMessageDescriptor *type, const char *text, size_t length,
                          struct buf *path, struct arena *arena, struct error *err);

/* Returns whether a repeated message field was declared as a map. */
bool json_is_map(const ProtobufCFieldDescriptor *field);
