#include "master/failover/master_id.h"

#include <openssl/crypto.h>

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/secret_proof.h"

enum { RANDOM_SIZE = sizeof("00000000-0000-4000-8") - 1, ID_SIZE = UUID_TEXT_SIZE - 1 };
enum { KEY_NAME_SIZE = 4, VERSION_AT = sizeof("00000000-0000-") - 1, UPGRADED_VERSION = '8' };

static void seal(char id[UUID_TEXT_SIZE], const char *hostname, uint32_t port, const char *key)
{
    char digest[DIGEST_TEXT_SIZE];
    AUTO_FREE char *id_key = xasprintf("id %s", key);
    AUTO_FREE char *claim = xasprintf("%.*s %u %s", RANDOM_SIZE, id, port, hostname);
    keyed_digest(id_key, claim, strlen(claim), digest);
    for (size_t i = RANDOM_SIZE; i < ID_SIZE; i++) {
        if (id[i] != '-')
            id[i] = digest[i];
    }
}

static void name_key(const char *id, const char *key, char digest[DIGEST_TEXT_SIZE])
{
    AUTO_FREE char *naming_key = xasprintf("newest %s", key);
    keyed_digest(naming_key, id + KEY_NAME_SIZE, RANDOM_SIZE - KEY_NAME_SIZE, digest);
}

void master_id_make(char id[UUID_TEXT_SIZE], const char *hostname, uint32_t port,
                    const struct shared_keys *keys)
{
    char digest[DIGEST_TEXT_SIZE];
    rng_uuid_text(&(struct rng){ .state = random_seed() }, id);
    id[VERSION_AT] = UPGRADED_VERSION;
    name_key(id, shared_keys_newest(keys), digest);
    memcpy(id, digest, KEY_NAME_SIZE);
    seal(id, hostname, port, keys->current);
}

bool master_id_is_upgraded(const MasterInfo *info)
{
    return strlen(info->id) == ID_SIZE && info->id[VERSION_AT] == UPGRADED_VERSION;
}

bool master_id_names_key(const MasterInfo *info, const char *key)
{
    char digest[DIGEST_TEXT_SIZE];
    if (!master_id_is_upgraded(info))
        return false;
    name_key(info->id, key, digest);
    return memcmp(info->id, digest, KEY_NAME_SIZE) == 0;
}

bool master_id_is_sealed(const MasterInfo *info, const char *key)
{
    char id[UUID_TEXT_SIZE] = "00000000-0000-0000-0000-000000000000";
    if (!*key || strlen(info->id) != ID_SIZE)
        return false;
    memcpy(id, info->id, RANDOM_SIZE);
    seal(id, info->hostname, info->port, key);
    return CRYPTO_memcmp(id, info->id, ID_SIZE) == 0;
}
