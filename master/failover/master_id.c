#include "master/failover/master_id.h"

#include <openssl/crypto.h>

#include "common/base/system.h"
#include "common/base/text.h"
#include "common/net/proof.h"

enum { RANDOM_SIZE = sizeof("00000000-0000-4000-8") - 1, ID_SIZE = UUID_TEXT_SIZE - 1 };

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

void master_id_make(char id[UUID_TEXT_SIZE], const char *hostname, uint32_t port, const char *key)
{
    rng_uuid_text(&(struct rng){ random_seed() }, id);
    seal(id, hostname, port, key);
}

bool master_id_is_sealed(const MasterInfo *info, const char *key)
{
    char id[UUID_TEXT_SIZE] = "00000000-0000-0000-0000-000000000000";
    if (strlen(info->id) != ID_SIZE)
        return false;
    memcpy(id, info->id, RANDOM_SIZE);
    seal(id, info->hostname, info->port, key);
    return CRYPTO_memcmp(id, info->id, ID_SIZE) == 0;
}
