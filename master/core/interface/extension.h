/* The rows that another core in the same process adds to this core's three tables: the frames that
 * it handles (dispatch.c), the records that it restores (restore.c) and the lists that it shows
 * (query/listing.c). This core still checks permissions, audits, pages and filters for those rows.
 * Where both have a row for the same thing, this core's is used.
 *
 * The other core writes its records to master_journal, so they share this core's commits. */
#pragma once

#include "common/base/ordered_set.h"
#include "common/codec/pb.h"
#include "common/model/identity.h"

/* ---- Frames */

/* These bits say who may send a frame. A caller without a bit is refused. */
enum {
    UNAUTHENTICATED_PEERS = 1 << IDENTITY_UNAUTHENTICATED,
    ANONYMOUS = 1 << IDENTITY_ANONYMOUS,
    READERS = 1 << IDENTITY_READER,
    OPERATORS = 1 << IDENTITY_OPERATOR,
    USERS = 1 << IDENTITY_USER | OPERATORS,
    CLIENTS = USERS | ANONYMOUS,
    AGENTS = 1 << IDENTITY_AGENT,
    REGISTERED_AGENTS = 1 << IDENTITY_KINDS,
};

enum audit {
    NOT_AUDITED,
    AUDITED,
    AUDITED_FOR_OPERATORS, /* only when an operator sends the frame */
    AUDITED_IN_PRIVATE     /* only operators see the entry */
};

struct extension_request {
    uint64_t peer; /* for master_answer */
    const struct identity *caller;
    const Frame *frame;
    struct arena *arena; /* for the answer */
};

struct extension_frame {
    FrameBodyCase body;
    unsigned allowed;
    enum audit audit;
    /* Returns the answer, which is sent once all that has been written is committed. A Refusal is
     * sent at once, and is not audited. NULL leaves the answer to a later master_answer. */
    const Frame *(*handle)(void *context, const struct extension_request *request);
};

/* ---- Records */

struct extension_record {
    MasterRecordRowCase row;
    int (*restore)(void *context, const MasterRecord *record, struct error *err);
};

/* ---- Lists */

struct list_page {
    void *context; /* the extension's, or the master for this core's own lists */
    const struct identity *caller;
    bool current_only;
    Listing *listing;
    struct arena *arena;
};

struct list_spec {
    ListRequestKind kind;
    bool has_long_pages; /* for views that are tiny */
    const char *field;   /* the member of Listing that holds the views */
    const struct ordered_set *(*items)(const void *context);
    /* Appends the item's views to the page, or nothing if the caller may not see it. */
    void (*add)(const struct list_page *page, const void *item);

    /* The rest is optional. */
    const char *(*warning)(const struct list_page *page); /* for the last page; may return NULL */
    const char *refusal_for_users; /* if it is set, only operators may read the list */
};

/* The core borrows this, and the rows, for its whole life. */
struct master_extension {
    void *context;
    const struct extension_frame *frames;
    size_t frame_count;
    const struct extension_record *records;
    size_t record_count;
    const struct list_spec *lists;
    size_t list_count;
};
