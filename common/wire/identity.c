#include "common/wire/identity.h"

#include <stdio.h>

const char *identity_kind_name(enum identity_kind kind)
{
    static const char *const names[IDENTITY_KINDS] = { "stranger", "anonymous", "user",
                                                       "operator", "agent",     "master" };
    return names[kind];
}

struct identity identity_of(enum identity_kind kind, const char *name)
{
    struct identity identity = { .kind = kind };
    snprintf(identity.name, sizeof(identity.name), "%s", name);
    return identity;
}

bool identity_may_act_for(const struct identity *identity, const char *user)
{
    enum identity_kind kind = identity->kind;
    return kind == IDENTITY_OPERATOR || ((kind == IDENTITY_USER || kind == IDENTITY_ANONYMOUS) &&
                                         user && strcmp(identity->name, user) == 0);
}
