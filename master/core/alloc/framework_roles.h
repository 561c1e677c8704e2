/* A framework as the allocator sees it: its roles, and how it has treated its offers. */
#pragma once

#include "master/core/base/state.h"

struct claimant *framework_claimant(const struct framework *framework, const char *role);
/* After its `info` has changed. Offers for roles that it has dropped are rescinded. */
void claimants_update(struct master *master, struct framework *framework,
                      struct role_names suppressed);
void claimants_destroy(struct master *master, struct framework *framework);

/* `constraints` may be NULL. */
int claimants_check_constraints(const FrameworkInfo *info,
                                const SchedulerOfferConstraints *constraints, struct error *err);
void claimants_set_constraints(struct framework *framework,
                               const SchedulerOfferConstraints *constraints, bool strict);

/* Call after it has connected or left, or changed what it would take. */
void claimants_want_offers(struct master *master, struct framework *framework);
bool framework_wants_offers(const struct framework *framework);

enum answer {
    ANSWER_NONE, /* an offer was taken back */
    ANSWER_DECLINED,
    ANSWER_USED,
    ANSWER_REVIVED, /* it has asked for offers */
    ANSWER_NEW      /* it has just subscribed */
};

void claimants_note_answer(struct master *master, struct framework *framework, enum answer answer);
