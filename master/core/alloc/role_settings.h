/* Role settings are the weights and quota that operators set. This module checks and stores them. A
 * change is made whole or not at all, and rescinds every offer. */
#pragma once

#include "master/core/base/state.h"

void on_set_roles(const struct request *request);
int role_settings_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Checks --roles, and stores --weights unless there are stored ones. */
int role_settings_apply_flags(struct master *master, struct error *err);
/* Frees the roles that only their settings keep alive. Call this once nothing else refers to a
 * role. */
void role_settings_destroy(struct master *master);
