/* Who owns each persistent volume, and the deletion of a destroyed one's data. Its disk is
 * accounted in reservations.c. */
#pragma once

#include "master/core/state.h"

struct volume {
    char *id; /* of its row */
    struct agent *agent;
    char *owner;
    Resource *resource;
    uint64_t serial;
    struct link link;

    bool is_destroyed; /* but not yet deleted */
    uint64_t attempt;
    char *problem;
    struct timer retry;
};

/* Resources here are checked, and in the refined format. */

/* The one that has the same directory, or the same role and id; or NULL. */
struct volume *volume_find(const struct agent *agent, const Resource *resource);
void volume_create(struct master *master, struct agent *agent, const Resource *resource,
                   const char *owner);
void volume_resize(struct master *master, struct volume *volume, const Resource *resource);
void volume_destroy(struct master *master, struct volume *volume);
const struct task *volume_user(const struct volume *volume); /* NULL if it is not in use */

/* A MOUNT disk is not offered while it holds a destroyed volume's data. */
void volumes_withhold_unwiped(const struct agent *agent, struct resources *free);
/* Asks the agent again, as it has just connected. */
void volumes_wipe_destroyed(struct master *master, struct agent *agent);
void on_volume_wiped(const struct request *request);

int volume_restore(struct master *master, const VolumeRow *row, struct error *err);
void volumes_drop_agent(struct master *master, struct agent *agent, bool erase);
