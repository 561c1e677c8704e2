#include "common/model/identity.h"

#include <assert.h>
#include <stdio.h>

const char *identity_kind_name(enum identity_kind kind)
{
    static const char *const names[IDENTITY_KINDS] = {
        [IDENTITY_UNAUTHENTICATED] = "stranger",
        [IDENTITY_ANONYMOUS] = "anonymous",
        [IDENTITY_READER] = "system account",
        [IDENTITY_USER] = "user",
        [IDENTITY_OPERATOR] = "operator",
        [IDENTITY_AGENT] = "agent",
        [IDENTITY_MASTER] = "master",
    };
    assert(kind < IDENTITY_KINDS);
    return names[kind];
}

struct identity identity_of(enum identity_kind kind, const char *name)
{
    struct identity identity = { .kind = kind };
    snprintf(identity.name, sizeof(identity.name), "%s", name);
    return identity;
}

int identity_check_not_reader(const struct identity *identity, struct error *err)
{
    if (identity->kind != IDENTITY_READER)
        return 0;
    return error_set(err,
                     "%s is a system account, and may be forwarding for others, so over TCP from "
                     "this host it may only read what is public. If it forwards for nobody, an "
                     "operator can start this daemon with --loopback_accounts=%s",
                     identity->name, identity->name);
}

bool identity_may_act_for(const struct identity *identity, const char *user)
{
    enum identity_kind kind = identity->kind;
    return kind == IDENTITY_OPERATOR || ((kind == IDENTITY_USER || kind == IDENTITY_ANONYMOUS) &&
                                         user && strcmp(identity->name, user) == 0);
}
