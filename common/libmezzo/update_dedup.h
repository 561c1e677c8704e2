/* Recognises a status update that has come before, among the last few thousand. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/codec/pb.h"

/* A zeroed struct is empty. */
struct repeats {
    struct map seen;
    struct list order;
};

/* Returns whether the status is a repeat, and remembers it if not. A status without a uuid is never
 * a repeat. */
bool repeats_note(struct repeats *repeats, const TaskStatus *status);
void repeats_free(struct repeats *repeats);
