/* Where a client finds its master, and the credentials that it presents there. A destination owns
 * its members, and a zeroed one is empty. */
#pragma once

#include "common/net/tls.h"
#include "common/zk/url.h"

#define SYSTEM_SOCKET "/run/mezzo/master.sock"
#define SOCKET_NAME "master.sock"

enum { MASTER_PORT = 5050 };

struct destination {
    char *name; /* for messages: as it was given, but with ports and without a password */
    /* Exactly one of these three is set. */
    char *socket_path;
    struct endpoints masters;
    struct zk_url zk;

    SSL_CTX *tls;
    char pin[DIGEST_TEXT_SIZE]; /* see tls_check_master */

    /* Without a client file, the master must prove its identity in another way: see login.h. */
    bool lacks_certificate;
    char *principal; /* at most one of these two is set */
    char *run_id;
    char secret_digest[DIGEST_TEXT_SIZE];
    char *next_socket;
    char *expected_master; /* the id of the master that named this socket, until it is reached */
};

/* Reads "unix:PATH", a zk:// URL, or "HOST[:PORT]", of which commas may separate several. Leaves
 * `tls` for the caller to set. */
int destination_parse(struct destination *destination, const char *text, struct error *err);

/* Finds the master as a user's program does, from the first of: `master`, MEZZO_MASTER, the client
 * file, the credential of the task that it runs in, the system's socket, and the socket of the
 * user's own mezzo-local. `master` and `client_file` may be NULL. */
int destination_locate(struct destination *destination, const char *master, const char *client_file,
                       struct error *err);
/* Call this after destination_locate. The credential is used only if that found no client file. */
void destination_set_credential(struct destination *destination, const char *principal,
                                const char *secret);
void destination_free(struct destination *destination);

/* Returns where the user's client file would be. The caller frees it. */
char *destination_default_client_file(void);
/* Returns the work directory of this user's mezzo-local. The caller frees it. */
char *destination_local_cluster_directory(void);
/* Returns whether `path` is a real directory that only this user can change. It may be under
 * /tmp. */
bool destination_directory_is_ours(const char *path);
/* Returns the content of a client file, which is all that a user on another machine needs. The
 * caller frees it. */
char *destination_client_file_text(const char *master, const struct credential *credential);
