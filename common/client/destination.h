/* Where a master is, and what to show it. */
#pragma once

#include "common/net/tls.h"
#include "common/zk/url.h"

#define SYSTEM_SOCKET "/run/mezzo/master.sock"
#define SOCKET_NAME "master.sock"

enum { MASTER_PORT = 5050 };

struct destination {
    char *name; /* for messages: as it was given, but with ports and without a password */
    /* One of these three. */
    char *socket_path;
    struct endpoints masters;
    struct zk_url zk;

    SSL_CTX *tls;
    char pin[DIGEST_TEXT_SIZE]; /* see tls_check_master */

    /* Without a client file, the master must show in another way that it is the one (login.c). */
    bool lacks_certificate;
    char *principal; /* one of these two, or neither */
    char *run_id;
    char secret_digest[DIGEST_TEXT_SIZE];
    char *next_socket;
    char *expected_master; /* the id of the one that named this socket, until it has been reached */
};

/* "unix:PATH", a zk:// URL, or "HOST[:PORT]", of which commas may separate several. Leaves `tls`
 * for the caller to set. */
int destination_parse(struct destination *destination, const char *text, struct error *err);

/* As a user's program finds its master: `master`, MEZZO_MASTER, the client file, the system's
 * socket, the socket of the user's own mezzo-local, and last the master of the task that it runs
 * in. Either argument may be NULL. */
int destination_locate(struct destination *destination, const char *master, const char *client_file,
                       struct error *err);
/* After that, and of use only if it found no client file. */
void destination_set_credential(struct destination *destination, const char *principal,
                                const char *secret);
void destination_free(struct destination *destination);

/* Where the user's client file would be. The caller frees it. */
char *default_client_file(void);
/* The work directory of this user's mezzo-local. The caller frees it. */
char *local_cluster_directory(void);
/* Whether `path` is a real directory that only this user can change. It may be under /tmp. */
bool directory_is_ours(const char *path);
/* The content of a client file, which is all that a user on another machine needs. */
char *client_file_text(const char *master, const struct credential *credential);
