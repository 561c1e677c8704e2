/* A framework's life: its roles, its connection, its failover timeout and its removal. */
#pragma once

#include "master/core/base/state.h"

int framework_info_check(const FrameworkInfo *info, struct error *err);

/* NULL if it is unknown or removed. */
struct framework *framework_find(const struct master *master, const char *id);
/* The same for an id that a person gave, who is told so through `err`. */
struct framework *framework_find_or_fail(const struct master *master, const char *id,
                                         struct error *err);

/* `info` has passed the check, and has an id. The framework starts disconnected. */
struct framework *framework_create(struct master *master, const FrameworkInfo *info,
                                   const char *owner);
/* Offers for roles that it drops are rescinded. */
void framework_set_info(struct master *master, struct framework *framework,
                        const FrameworkInfo *info, struct role_names suppressed);
void framework_save(struct master *master, struct framework *framework);
int framework_restore(struct master *master, const FrameworkRow *row, struct error *err);
/* For a framework that this master has not met: it gets at least ten minutes to subscribe. */
void framework_await_return(struct master *master, struct framework *framework);

void framework_connect(struct master *master, struct framework *framework, struct peer *peer);
/* Parts it from its peer, drops its offers and filters, and starts no timeout. */
void framework_deactivate(struct master *master, struct framework *framework);
void framework_disconnect(struct master *master, struct framework *framework, bool deliberate);
/* Its tasks are killed. `why` completes "Killed because the framework ...". */
void framework_remove(struct master *master, struct framework *framework, const char *why);

/* Once all that is written so far is committed. */
void framework_confirm(struct master *master, const struct framework *framework,
                       const SchedulerEvent *event);
void framework_send(struct master *master, const struct framework *framework,
                    const SchedulerEvent *event);

void frameworks_trim_history(struct master *master);
void frameworks_destroy(struct master *master);
