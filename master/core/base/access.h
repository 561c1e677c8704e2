/* Who may act on what. dispatch.c decides who may send a frame at all, and --acls can add rules.
 * calls/subscribe.h decides as which user tasks may run, root included. */
#pragma once

#include "master/core/base/state.h"
#include "master/core/interface/acls.h"

bool peer_is_operator(const struct peer *peer);
/* Returns whether the peer is an operator, or that very user. */
bool peer_may_act_for(const struct peer *peer, const char *user);
/* Returns whether the caller may control the task, and see its command and messages. */
bool task_belongs_to(const struct task *task, const struct identity *caller);

#define TASK_CREDENTIAL_REFUSAL "a task's credential may manage only the work that it started"

/* Returns false if the caller has shown a task's credential, and that task did not start the
 * framework, which may be NULL. */
bool access_covers(const struct identity *caller, const struct framework *framework);
/* Does the same for the request's peer, and refuses the request if the answer is false. */
bool access_admit(const struct request *request, const struct framework *framework);

struct acl_subject access_acl_subject(const struct master *master, const struct peer *peer);
