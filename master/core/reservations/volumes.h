/* This module records who owns each persistent volume, and has the agent wipe a destroyed one's
 * data. A volume's disk is counted in its reservation set (reservation_sets.h).
 *
 * Each Resource that is passed here has been checked, and is in the refined format. */
#pragma once

#include "master/core/base/state.h"

/* Returns the volume on the same MOUNT disk, or with the same role and id; or NULL. */
struct volume *volume_find(const struct agent *agent, const Resource *resource);
void volume_create(struct master *master, struct agent *agent, const Resource *resource,
                   const char *owner, bool is_personal, const char *made_through);
void volume_resize(struct master *master, struct volume *volume, const Resource *resource);
/* Marks the volume destroyed. It is freed once its agent has wiped it. */
void volume_destroy(struct master *master, struct volume *volume, bool wipes_all);
/* Returns a task that uses the volume, or NULL. The volume's set must have an agent. */
const struct task *volume_used_by(const struct volume *volume);

/* Fills in the launch's `others_volumes`, and records the `task_user` of the volumes that it
 * uses. */
void volumes_note_launch(struct master *master, const struct agent *agent, RunLaunch *launch,
                         struct arena *arena);

/* Asks an agent that has just connected to wipe its destroyed volumes. */
void volumes_wipe_destroyed(struct master *master, struct agent *agent);
void on_volume_wiped(const struct request *request);

int volume_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Frees the set's volumes and, if `erase`, erases their rows. Their data stays. */
void volumes_drop(struct master *master, struct reservation_set *set, bool erase);
/* Call this once every set is destroyed. */
void volumes_destroy(struct master *master);
