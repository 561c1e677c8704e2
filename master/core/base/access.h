/* Who may act on what. dispatch.c decides who may send a frame at all, and --acls can add rules. */
#pragma once

#include "master/core/base/state.h"

bool peer_is_operator(const struct peer *peer);
/* An operator, or that very user. */
bool peer_may_act_for(const struct peer *peer, const char *user);
/* Whether the caller may control it, and see its command and messages. */
bool task_belongs_to(const struct task *task, const struct identity *caller);
#define ONLY_ITS_OWN "a task's credential may manage only the work that it started"

/* False if the peer has shown a task's credential, and that task did not start the framework, which
 * may be NULL. The second then also refuses the request. */
bool access_covers(const struct identity *caller, const struct framework *framework);
bool access_admit(const struct request *request, const struct framework *framework);
