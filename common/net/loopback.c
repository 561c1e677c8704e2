#include "common/net/loopback.h"

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/users.h"

enum { FIRST_DYNAMIC_UID = 61184, LAST_DYNAMIC_UID = 65519, NOBODY_UID = 65534 };

/* Recognises the user of a unit with DynamicUser=. Some sites give those uids to people, who have a
 * home. */
static bool is_dynamic_user(uid_t uid, const char *name)
{
    AUTO(user_account_free) struct user_account account = { 0 };
    struct error unknown;
    return uid >= FIRST_DYNAMIC_UID && uid <= LAST_DYNAMIC_UID &&
           user_look_up(name, &account, &unknown) == 0 && text_equal(account.home, "/");
}

enum identity_kind loopback_kind(const struct loopback_rule *rule, uid_t uid, const char *name)
{
    if ((uid == 0 && rule->includes_root) || text_lists(rule->accounts, name))
        return IDENTITY_USER;
    bool is_service = uid_is_system_account(uid) || uid == NOBODY_UID || is_dynamic_user(uid, name);
    return is_service ? IDENTITY_READER : IDENTITY_USER;
}
