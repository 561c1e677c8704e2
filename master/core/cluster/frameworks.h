/* The master's record of each framework: its description, its owner, and what is stored of it. */
#pragma once

#include "master/core/base/state.h"

int framework_info_check(const FrameworkInfo *info, struct error *err);

/* `info` has passed the check, and has an id. The framework starts disconnected. */
struct framework *framework_create(struct master *master, const FrameworkInfo *info,
                                   const char *owner);
/* Offers for roles that it drops are rescinded. */
void framework_set_info(struct master *master, struct framework *framework,
                        const FrameworkInfo *info, struct role_names suppressed);
void framework_save(struct master *master, struct framework *framework);
/* Returns NULL on failure. */
struct framework *framework_restore(struct master *master, const FrameworkRow *row,
                                    struct error *err);

/* Returns an id that no framework has. */
const char *framework_new_id(struct master *master, struct arena *arena);

/* ---- Changing the record. The first five leave it to the caller to save it. */

/* Each argument may be NULL, and is copied. */
void framework_set_scheduler(struct framework *framework, const char *instance,
                             const char *principal, const Attachment *attachment);
void framework_set_access(struct framework *framework, const FrameworkAccess *access);
/* Gives it to another user, and forgets the scheduler that had it. */
void framework_set_owner(struct framework *framework, const char *owner);
/* Call this for one whose id is from before this master, but is not in its database. */
void framework_note_recovered(struct framework *framework, bool is_unverified);
/* Call this once an agent has said who owns it. */
void framework_note_verified(struct framework *framework);
/* From now on, having no record of a task does not prove that it never started. */
void framework_note_lost_track(struct master *master, struct framework *framework);
/* Call this when it is told that a task is lost which the database may merely lack. */
void framework_note_told_lost(struct master *master, struct framework *framework);

/* ---- The steps of framework_lifecycle.c */

/* Drops its roles. */
void framework_retire(struct master *master, struct framework *framework);
/* Moves it to the history. */
void framework_mark_removed(struct master *master, struct framework *framework);
/* Erases its stored row. */
void framework_erase(struct master *master, const struct framework *framework);
void framework_destroy(struct master *master, struct framework *framework);
/* Call this once each is destroyed. */
void frameworks_free(struct master *master);
