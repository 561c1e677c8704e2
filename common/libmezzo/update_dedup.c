#include "common/libmezzo/update_dedup.h"

#include "common/base/rng.h"
#include "common/base/text.h"

enum { REMEMBERED_UPDATES = 16384 };

struct seen_update {
    char uuid[2 * UUID_SIZE + 1];
    struct link link;
};

static void forget_oldest(struct update_dedup *dedup)
{
    struct seen_update *oldest = LIST_HEAD_OF(&dedup->order, struct seen_update, link);
    map_remove(&dedup->seen, oldest->uuid);
    list_remove(&oldest->link);
    free(oldest);
}

bool update_dedup_note(struct update_dedup *dedup, const TaskStatus *status)
{
    if (status->uuid.len != UUID_SIZE)
        return false;
    struct seen_update update = { 0 };
    text_hex(update.uuid, status->uuid.data, UUID_SIZE);
    if (map_get(&dedup->seen, update.uuid))
        return true;
    struct seen_update *kept = xmemdup(&update, sizeof(update));
    map_put(&dedup->seen, kept->uuid, kept);
    list_append(&dedup->order, &kept->link);
    if (dedup->seen.count > REMEMBERED_UPDATES)
        forget_oldest(dedup);
    return false;
}

void update_dedup_free(struct update_dedup *dedup)
{
    while (dedup->seen.count)
        forget_oldest(dedup);
    map_free(&dedup->seen);
}
