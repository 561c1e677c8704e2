/* The accounts that offers and tasks are charged to. A charge counts for shares and for quota. */
#pragma once

#include "master/core/alloc/types.h"

/* Call after roles have gained or lost their settings. */
void role_accounts_regroup(struct master *master);
struct role_account role_account_open(struct master *master, const char *role, const char *user,
                                      const char *framework_id);
void role_account_close(struct master *master, struct role_account *account);
/* For shares and for quota. */
void role_account_charge(struct master *master, struct role_account account,
                         const struct resources *resources, enum direction direction);
/* As role_account_charge, but it also counts as a turn, which breaks ties. */
void role_account_allocate(struct master *master, struct role_account account,
                           const struct resources *offered);
