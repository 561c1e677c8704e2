/* Weights and quota, as operators set them and as they are stored. */
#pragma once

#include "master/core/base/state.h"

void on_set_roles(const struct request *request);
int role_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Checks --roles, and stores --weights unless there are stored ones. */
int roles_apply_flags(struct master *master, struct error *err);
void roles_destroy(struct master *master); /* after all else that refers to one */
