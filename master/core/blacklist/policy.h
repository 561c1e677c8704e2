/* Automatic entries: who may be listed and for how long, and what lists a host for everyone. */
#pragma once

#include "master/core/blacklist/internal.h"

/* The work of the standing's framework fails there, and does well elsewhere. Returns whether the
 * machine is now listed for it, which the limits may forbid. */
bool verdicts_convict(struct master *master, struct standing *standing, const char *evidence);
/* It has turned out to fail elsewhere too. */
void verdicts_withdraw(struct master *master, struct framework *framework);
/* Ends an automatic entry, and forgets what led to it. */
void verdicts_pardon(struct master *master, struct entry *entry, const char *ending);

/* Call when the entry has just run out, and for such an entry after a restart. */
void verdicts_note_expiry(struct master *master, struct standing *standing,
                          const struct entry *entry);
void verdicts_recall_expiry(struct master *master, struct standing *standing,
                            const struct entry *entry);

/* Whether its framework's work, or anyone's, has somewhere else to go. */
bool verdicts_has_other_machine(const struct master *master, const struct standing *standing);

/* Those of one owner, or all if that is NULL. Accepts a NULL standing. */
void verdicts_forget_accusations(struct standing *with_cluster, const char *owner);
