/* The master's record of each framework: its description, its owner, and what is stored of it. This
 * module owns each struct framework, and framework_lifecycle.h decides when one is removed. */
#pragma once

#include "master/core/base/state.h"

int framework_info_check(const FrameworkInfo *info, struct error *err);
/* Returns an id that no framework has. */
const char *framework_new_id(struct master *master, struct arena *arena);

/* `info` has passed framework_info_check, and has an id. The framework starts disconnected. */
struct framework *framework_create(struct master *master, const FrameworkInfo *info,
                                   const char *owner);
void framework_save(struct master *master, struct framework *framework);
/* Returns NULL on failure. */
struct framework *framework_restore(struct master *master, const FrameworkRow *row,
                                    struct error *err);

/* ---- Changes that the caller must save */

/* Offers for the roles that the framework drops are rescinded. */
void framework_set_info(struct master *master, struct framework *framework,
                        const FrameworkInfo *info, struct role_names suppressed);
/* Copies each of the last three arguments, which may be NULL. */
void framework_set_scheduler(struct framework *framework, const char *instance,
                             const char *principal, const Attachment *attachment);
void framework_set_named_root(struct framework *framework, bool named_root);
void framework_set_access(struct framework *framework, const FrameworkAccess *access);
/* Gives the framework to another user, and forgets the scheduler that had it. */
void framework_set_owner(struct framework *framework, const char *owner);
/* Call this for a framework whose id is from before this master, but is not in its database. */
void framework_note_recovered(struct framework *framework, bool is_unverified);
/* Call this once an agent has said who owns the framework. */
void framework_note_verified(struct framework *framework);

/* ---- Changes that save the record */

/* From now on, having no record of a task does not prove that it never started. */
void framework_note_lost_track(struct master *master, struct framework *framework);
/* Call this when the framework is told that a task is lost which the database may merely lack. */
void framework_note_told_lost(struct master *master, struct framework *framework);

/* ---- The steps of framework_lifecycle.c */

/* Drops the framework's roles, so that they no longer count towards its user's limits. */
void framework_drop_roles(struct master *master, struct framework *framework);
/* Moves the framework to the history. */
void framework_mark_removed(struct master *master, struct framework *framework);
/* Erases the framework's stored row. */
void framework_erase(struct master *master, const struct framework *framework);
void framework_destroy(struct master *master, struct framework *framework);
/* Call this once every framework has been destroyed. */
void frameworks_free(struct master *master);
