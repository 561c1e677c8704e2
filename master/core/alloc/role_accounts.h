/* A role account is what the offers and tasks of one framework in one role are charged to. It
 * refers to the role and to a leaf of the DRF tree, so a charge counts both for shares (drf.h) and
 * for quota (quota.h). */
#pragma once

#include "master/core/alloc/types.h"

/* Accounts that are opened with the same names share their leaf. */
struct role_account role_account_open(struct master *master, const char *role, const char *user,
                                      const char *framework_id);
/* Zeroes the account, and accepts one that is zeroed already. */
void role_account_close(struct master *master, struct role_account *account);

void role_account_charge(struct master *master, struct role_account account,
                         const struct resources *resources, enum direction direction);
/* Charges an offer, and also counts the account as served, which breaks ties between equal
 * shares. */
void role_account_allocate(struct master *master, struct role_account account,
                           const struct resources *offered);

/* Moves each leaf beneath the role that it shares as. Call this after roles have gained or lost
 * their settings. */
void role_accounts_regroup(struct master *master);
