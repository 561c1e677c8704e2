/* Who owns each persistent volume, and the deletion of a destroyed one's data. Its disk is
 * accounted in reservations.c. */
#pragma once

#include "master/core/base/state.h"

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

/* Asks the agent again, as it has just connected. */
void volumes_wipe_destroyed(struct master *master, struct agent *agent);
void on_volume_wiped(const struct request *request);

int volume_restore(struct master *master, const MasterRecord *record, struct error *err);
void volumes_drop(struct master *master, struct reservation_set *set, bool erase);
/* Call this once every set is destroyed. */
void volumes_destroy(struct master *master);
