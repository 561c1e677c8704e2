/* Who owns each persistent volume, and the deletion of a destroyed one's data. Its disk is
 * accounted in reservations.c. */
#pragma once

#include "master/core/reservations/reservation_sets.h"

struct volume {
    char *id; /* of its row */
    struct reservation_set *set;
    char *owner;
    bool is_personal;   /* its directory is kept for its owner, not given to the first to use it */
    char *task_user;    /* the first other user as whom its owner ran a task on it; may be NULL */
    char *made_through; /* the id of a framework, or of a run whose credential it was; or NULL */
    Resource *resource;
    uint64_t serial;
    struct link link;

    bool is_destroyed; /* but not yet deleted */
    bool wipes_all;    /* even files of others than the owner and `task_user` */
    uint64_t attempt;
    char *problem;
    struct timer retry;
};

/* Resources here are checked, and in the refined format. */

/* The one that has the same directory, or the same role and id; or NULL. */
struct volume *volume_find(const struct agent *agent, const Resource *resource);
void volume_create(struct master *master, struct agent *agent, const Resource *resource,
                   const char *owner, bool is_personal, const char *made_through);
void volume_resize(struct master *master, struct volume *volume, const Resource *resource);
void volume_destroy(struct master *master, struct volume *volume, bool wipes_all);
/* Of a volume that has an agent. NULL if it is not in use. */
const struct task *volume_user(const struct volume *volume);

/* Fills in the launch's `others_volumes`. */
void volumes_note_launch(struct master *master, const struct agent *agent, RunLaunch *launch,
                         struct arena *arena);

/* A MOUNT disk is not offered while it holds a destroyed volume's data. */
void volumes_withhold_unwiped(const struct agent *agent, struct resources *free);
/* Asks the agent again, as it has just connected. */
void volumes_wipe_destroyed(struct master *master, struct agent *agent);
void on_volume_wiped(const struct request *request);

int volume_restore(struct master *master, const VolumeRow *row, struct error *err);
void volumes_drop(struct master *master, struct reservation_set *set, bool erase);
