/* Finds the ids that /etc/subuid and /etc/subgid lend to a user. They stand for the image's own
 * users and groups in that user's containers. */
#pragma once

#include "common/base/users.h"

/* In a container, 0 is `own`, and 1 is `first`. */
struct id_map {
    uint32_t own;
    uint32_t first;
    uint32_t count;
};

struct id_maps {
    struct id_map users;
    struct id_map groups;
};

/* Fails, and says what the operator must do, if the user has too few or shares any with another. */
int subordinate_ids_find(const struct user_account *user, struct id_maps *maps, struct error *err);
bool id_is_subordinate(const struct id_map *map, uint32_t host_id);
/* Returns the host's id for one of the container's, or `otherwise` if the map does not reach it. */
uint32_t id_on_host(const struct id_map *map, uint32_t inner_id, uint32_t otherwise);
