/* What the masters derive from the CA's key in order to share a ZooKeeper. */
#pragma once

#include "common/model/identity.h"

/* While the CA is rotated there are two keys, and what either has sealed is accepted. */
struct shared_keys {
    char current[DIGEST_TEXT_SIZE]; /* seals what is written */
    char other[DIGEST_TEXT_SIZE];   /* may be empty */
    bool other_is_newer;
};

const char *shared_keys_newest(const struct shared_keys *keys);
/* "USER:PASSWORD" for ZooKeeper's digest scheme, or NULL for an empty key. The caller frees it. */
char *shared_key_credentials(const char *key);
