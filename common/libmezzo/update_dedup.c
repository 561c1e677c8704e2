#include "common/libmezzo/update_dedup.h"

#include "common/base/rng.h"
#include "common/base/text.h"

enum { REMEMBERED_UPDATES = 16384 };

struct seen_update {
    char uuid[2 * UUID_SIZE + 1];
    struct link link;
};

static void forget_oldest(struct repeats *repeats)
{
    struct seen_update *oldest = LIST_HEAD_OF(&repeats->order, struct seen_update, link);
    map_remove(&repeats->seen, oldest->uuid);
    list_remove(&oldest->link);
    free(oldest);
}

bool repeats_note(struct repeats *repeats, const TaskStatus *status)
{
    if (status->uuid.len != UUID_SIZE)
        return false;
    struct seen_update update = { 0 };
    text_hex(update.uuid, status->uuid.data, UUID_SIZE);
    if (map_get(&repeats->seen, update.uuid))
        return true;
    struct seen_update *kept = xmemdup(&update, sizeof(update));
    map_put(&repeats->seen, kept->uuid, kept);
    list_append(&repeats->order, &kept->link);
    if (repeats->seen.count > REMEMBERED_UPDATES)
        forget_oldest(repeats);
    return false;
}

void repeats_free(struct repeats *repeats)
{
    while (repeats->seen.count)
        forget_oldest(repeats);
    map_free(&repeats->seen);
}
