/* A framework's tier says how it has treated its offers: it is eager, keeps declining, or is
 * silent. Each tier is served only after all of the one before, whatever the shares. A framework
 * role that wants no offers is in no tier. */
#pragma once

#include "master/core/base/state.h"

enum offer_answer {
    ANSWER_NONE, /* an overdue offer was taken back */
    ANSWER_DECLINED,
    ANSWER_USED,
    ANSWER_REVIVED, /* it has asked for offers */
    ANSWER_NEW      /* it has just subscribed */
};

/* Puts the framework's roles in their tier, and starts a search for each (worklist.h). Call this
 * after the framework has connected or left, or changed what it would take. */
void tiers_update(struct master *master, struct framework *framework);
/* Returns whether the framework is connected, is not stalled, and has a role that is not
 * suppressed. */
bool tiers_wants_offers(const struct framework *framework);
void tiers_note_answer(struct master *master, struct framework *framework,
                       enum offer_answer answer);
