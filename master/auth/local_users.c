#include "master/auth/local_users.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/base/users.h"

int local_users_identify(const struct local_user_policy *policy, uid_t uid,
                         struct identity *identity, struct error *err)
{
    if (policy->is_private && uid != geteuid())
        return error_set(err,
                         "this cluster admits only the user who started it (uid %u); start your "
                         "own with `mezzo-local`",
                         geteuid());
    AUTO_FREE char *name = user_name_of(uid);
    if (!name || !text_is_valid(name, strlen(name)) || check_user_name(name, err) < 0)
        return error_set(err, "uid %u has no usable user name on the master's host", uid);
    bool is_operator = uid == 0 || uid == geteuid() ||
                       (policy->operator_group && user_is_in_group(name, policy->operator_group));
    *identity = identity_of(is_operator ? IDENTITY_OPERATOR : IDENTITY_USER, name);
    return 0;
}
