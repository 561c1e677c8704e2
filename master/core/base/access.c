#include "master/core/base/access.h"

#include "master/core/base/peers.h"

bool peer_is_operator(const struct peer *peer)
{
    return peer->identity.kind == IDENTITY_OPERATOR;
}

bool peer_may_act_for(const struct peer *peer, const char *user)
{
    return identity_may_act_for(&peer->identity, user);
}

bool task_belongs_to(const struct task *task, const struct identity *caller)
{
    return identity_may_act_for(caller, task->row.owner) ||
           identity_may_act_for(caller, task->row.user);
}

bool access_covers(const struct identity *caller, const struct framework *framework)
{
    return !*caller->run_id || (framework && framework->access &&
                                text_equal(framework->access->run_id, caller->run_id));
}

bool access_admit(const struct request *request, const struct framework *framework)
{
    if (access_covers(&request->peer->identity, framework))
        return true;
    request_refuse(request, REFUSAL_CODE_FORBIDDEN, "%s", TASK_CREDENTIAL_REFUSAL);
    return false;
}

struct acl_subject access_acl_subject(const struct master *master, const struct peer *peer)
{
    const struct identity *identity = &peer->identity;
    struct acl_subject subject = { .acls = master->config.acls };
    if (identity->kind != IDENTITY_ANONYMOUS)
        subject.principal = text_or(identity->principal, identity->name);
    if (peer->framework)
        subject.label = peer->framework->info->principal;
    return subject;
}
