/* Recognises a status update that has come before, among the last few thousand. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/codec/pb.h"

/* A zeroed struct is empty. */
struct update_dedup {
    struct map seen;
    struct list order;
};

/* Returns whether the status is a repeat, and remembers it if not. A status without a uuid is never
 * a repeat. */
bool update_dedup_note(struct update_dedup *dedup, const TaskStatus *status);
void update_dedup_free(struct update_dedup *dedup);
