/* What a view writes on. A large answer leaves it in slices, and is never built as one message. */
#pragma once

#include "common/model/identity.h"
#include "common/resources/v0_json.h"

struct master;

struct sheet {
    const struct master *master;
    struct identity reader;
    bool is_protobuf;
    const char *flags_json; /* for /state */

    /* From the query. An id is empty if it was not given. */
    struct {
        char agent_id[MAX_NAME_LENGTH + 1];
        char framework_id[MAX_NAME_LENGTH + 1];
        char task_id[MAX_NAME_LENGTH + 1];
        int64_t limit;
        int64_t offset;
        bool oldest_first;
    } query;

    struct buf out;
    int outlet; /* where slices may be written before the end; 0 for nowhere */
};

typedef void view_fn(struct sheet *sheet);

/* Between two items of JSON. */
void sheet_spill(struct sheet *sheet);

/* A message in either format, a field at a time. */
struct sheet_part {
    struct sheet *sheet;
    const ProtobufCMessageDescriptor *type;
    size_t start;
    const ProtobufCFieldDescriptor *open_list;
};

/* It begins with whatever `head` has set. */
struct sheet_part sheet_begin(struct sheet *sheet, const void *head);
struct sheet_part sheet_open(struct sheet_part *parent, const char *field, const void *head);
/* To a repeated field. The items of one must follow each other. */
void sheet_add(struct sheet_part *part, const char *field, const void *message);
void sheet_close(struct sheet_part *part);
