/* A task's processes may call the master as the task's user, to list, to start work and to manage
 * what they started. That lasts while the task runs and its framework's own access has not expired.
 */
#pragma once

#include "master/core/base/state.h"

/* Call when the task may have ended. Those who logged in as it are cut off soon after. */
void run_logins_review(struct master *master, const struct task *task);
/* Or else whoever has stolen a certificate could stay for ever, each task launching the next. */
void run_logins_revoke(struct master *master, const char *user);
/* Whether that has happened to a task since another master launched it. */
bool run_login_was_revoked(const struct master *master, const struct task *task);

/* A task in an image must ask for its credential, since the image may be a stranger's. */
bool run_gets_credential(const RunLaunch *launch);

/* At each subscription. */
void run_logins_note_access(const struct master *master, struct framework *framework,
                            const struct peer *peer);
/* False if the peer has shown a task's credential, and that task did not start the framework, which
 * may be NULL. The second then also refuses the request. */
bool run_login_covers(const struct peer *peer, const struct framework *framework);
bool run_login_admit(const struct request *request, const struct framework *framework);
/* The same for a subscription to a framework that exists. */
int run_login_check_return(const struct master *master, const struct peer *peer,
                           const struct framework *framework, const char *instance,
                           struct error *err);
