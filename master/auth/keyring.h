/* The cluster's CA and the master's own certificate. The master makes them under work_dir/tls on
 * its first start, or reads them from the site's files. The keyring owns all of its keys. */
#pragma once

#include "common/net/tls.h"
#include "master/core/interface/rotation_io.h"

struct keyring_files {
    const char *work_dir;
    const char *hostname;
    const char *ip; /* that the master advertises */
    /* These name the site's own files. Each pair is given whole or not at all. */
    const char *ca_file;
    const char *ca_key_file;
    const char *cert_file;
    const char *key_file;
};

/* One CA, and what comes from it. A zeroed struct is empty. */
struct issuer {
    struct credential ca; /* its `certificate` is the CA's own */
    /* The certificate that the CA had before it was signed again, if it was. Older join tokens
     * name that one. */
    struct credential former_ca;
    struct credential own; /* the master's */
    /* Both keys are derived from the CA's. */
    char run_key[DIGEST_TEXT_SIZE];
    char shared_state_key[DIGEST_TEXT_SIZE];
};

/* A zeroed struct is empty. */
struct keyring {
    struct issuer current;
    struct issuer next; /* from tls/next-ca.pem and tls/next-ca.key, if they are there */
    struct ca_names names;
};

/* Blocks on the disk. Renews the master's certificate if Mezzo made it and it is half spent or
 * lacks the master's name or address, and the CA's if Mezzo made it and it is not valid today. */
int keyring_load(struct keyring *keyring, const struct keyring_files *files, struct error *err);
int keyring_read_pair(struct credential *credential, const char *certificate, const char *key,
                      struct error *err);
void keyring_free(struct keyring *keyring);
/* Prints ZooKeeper's "USER:PASSWORD" for each CA, the current one first. It changes no file. */
int keyring_print_zk_credentials(const struct keyring_files *given, struct error *err);

/* ---- Rotation. These write a few small files, once in each rotation. */

/* Reads the next CA or, unless the site provides its own, makes it. */
int keyring_prepare_next(struct keyring *keyring, const struct keyring_files *files,
                         struct error *err);
/* Lets the next CA sign, or replace the current one, according to how far `rotation` has come.
 * Returns whether that changed anything. */
bool keyring_apply_rotation(struct keyring *keyring, const struct keyring_files *files,
                            const RotationRow *rotation);
