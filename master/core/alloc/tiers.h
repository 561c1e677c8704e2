/* Whether a framework wants offers, and how it has treated them. One that keeps declining, or does
 * not answer, is served after the others whatever its share. */
#pragma once

#include "master/core/base/state.h"

enum answer {
    ANSWER_NONE, /* an offer was taken back */
    ANSWER_DECLINED,
    ANSWER_USED,
    ANSWER_REVIVED, /* it has asked for offers */
    ANSWER_NEW      /* it has just subscribed */
};

/* Call after it has connected or left, or changed what it would take. */
void tiers_want_offers(struct master *master, struct framework *framework);
bool framework_wants_offers(const struct framework *framework);
void tiers_note_answer(struct master *master, struct framework *framework, enum answer answer);
