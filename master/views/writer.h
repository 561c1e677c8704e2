/* A view writer collects the output of a view, as JSON or protobuf. A large answer in JSON leaves
 * it in slices, and no answer is built as one message. The caller owns the writer and its `out`. */
#pragma once

#include "common/model/identity.h"
#include "common/resources/v0_json.h"

struct master;

struct view_writer {
    const struct master *master;
    struct identity reader;
    bool is_protobuf;
    const char *flags_json;         /* for /state */
    const MasterInfo *shown_master; /* for /state; NULL for the master's own */

    /* These come from the URL's query. An id is empty if it was not given. */
    struct {
        char agent_id[MAX_NAME_LENGTH + 1];
        char framework_id[MAX_NAME_LENGTH + 1];
        char task_id[MAX_NAME_LENGTH + 1];
        int64_t limit;
        int64_t offset;
        bool oldest_first;
    } query;

    struct buf out;
    int spill_fd; /* a descriptor for the slices; 0 to keep everything in `out` */
};

typedef void view_fn(struct view_writer *writer);

/* Writes out a slice, if enough has gathered. Call this between two items of JSON. */
void view_writer_spill(struct view_writer *writer);

/* A part is a message that is being written, in either format, a field at a time. */
struct view_part {
    struct view_writer *writer;
    const ProtobufCMessageDescriptor *type;
    size_t start;
    const ProtobufCFieldDescriptor *open_list;
};

/* These two begin the outermost message, and one in a field of `parent`. The message starts with
 * whatever `head` has set. */
struct view_part view_writer_begin(struct view_writer *writer, const void *head);
struct view_part view_writer_open(struct view_part *parent, const char *field, const void *head);
/* Adds an item to a repeated field. The items of one field must follow each other. */
void view_writer_add(struct view_part *part, const char *field, const void *message);
void view_writer_close(struct view_part *part);
