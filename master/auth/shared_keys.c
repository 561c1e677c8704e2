#include "master/auth/shared_keys.h"

#include "common/net/secret_proof.h"

const char *shared_keys_newest(const struct shared_keys *keys)
{
    return keys->other_is_newer ? keys->other : keys->current;
}

char *shared_key_credentials(const char *key)
{
    static const char PURPOSE[] = "the password for ZooKeeper";
    char password[DIGEST_TEXT_SIZE];
    if (!*key)
        return NULL;
    keyed_digest(key, PURPOSE, strlen(PURPOSE), password);
    return xasprintf("mezzo:%s", password);
}
