/* The cluster's CA and the master's own certificate: made under work_dir/tls on first start, or
 * read from the site's files. It also does the core's signing. */
#pragma once

#include "common/net/tls.h"
#include "master/core/master.h"

struct keyring_files {
    const char *work_dir;
    const char *hostname;
    /* The site's. Each pair is given whole or not at all. */
    const char *ca_file;
    const char *ca_key_file;
    const char *cert_file;
    const char *key_file;
};

/* A zeroed struct is empty. */
struct keyring {
    struct credential ca; /* its `certificate` is the CA's own */
    /* The certificate that the CA had before it was signed again, if it was. Older join tokens
     * name that one. */
    struct credential former_ca;
    struct credential own;
    /* Both from the CA's key. */
    char run_key[DIGEST_TEXT_SIZE];
    char shared_state_key[DIGEST_TEXT_SIZE];
};

/* Blocks on the disk. Renews the master's certificate if Mezzo made it and it is half spent, and
 * the CA's if Mezzo made it and it is not valid today. */
int keyring_load(struct keyring *keyring, const struct keyring_files *files, struct error *err);
int keyring_read_pair(struct credential *credential, const char *certificate, const char *key,
                      struct error *err);
void keyring_free(struct keyring *keyring);

/* Borrows `keyring`, whose content may be replaced later. */
struct authority keyring_authority(struct keyring *keyring);
