#include "master/core/calls/run_as.h"

#include "master/core/base/access.h"
#include "master/core/interface/acls.h"

static int check(const struct master *master, const struct peer *peer, const char *user,
                 struct error *err)
{
    if (check_user_name(user, err) < 0)
        return -1;
    bool is_anonymous = peer->identity.kind == IDENTITY_ANONYMOUS;
    if (is_anonymous && (text_equal(user, ANONYMOUS_NAME) || text_equal(user, "root")))
        return error_set(err, "an anonymous framework must name the user that its tasks run as, "
                              "and that cannot be root or another system account");
    if (acls_check(access_acl_subject(master, peer), ACL_RUN_TASKS, user,
                   is_anonymous || peer_may_act_for(peer, user), err) < 0)
        return -1;
    if (text_equal(user, "root") && !master->config.root_submissions)
        return error_set(err, "tasks may not run as root unless the master and the agent are "
                              "started with --root_submissions; name another user instead");
    return 0;
}

const char *run_as_resolve(const struct master *master, const struct peer *peer, const char *named,
                           const char *submitter, struct error *err)
{
    if (check(master, peer, named, err) == 0)
        return named;
    if (!text_equal(named, "root") || peer->identity.kind == IDENTITY_ANONYMOUS ||
        text_equal(submitter, "root"))
        return NULL;
    if (check(master, peer, submitter, err) == 0)
        return submitter;
    error_wrap(err, "root is not allowed, and so means the submitter");
    return NULL;
}
