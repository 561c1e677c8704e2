/* Gives the server its core: a single master has one for life, and one that takes part in an
 * election gets a new one whenever it begins or ceases to lead. */
#pragma once

#include "master/config/options.h"
#include "master/failover/election.h"

struct cores {
    struct master_options *options;
    struct server *server;
    struct listener *gate;
    struct db *db;
    struct keyring *keyring;
    char id[UUID_TEXT_SIZE]; /* under which it stands for election */
    RotationRow *rotation;   /* the last step that the keyring has followed; or NULL */
    struct rotation_io rotation_io;
};

/* Once the members above `id` are set, and the port is known. */
int cores_start(struct cores *cores, struct error *err);
/* Puts a keyring that has just been loaded in use, and takes it over even if that fails. */
int cores_install_keyring(struct cores *cores, struct keyring loaded, struct error *err);
void cores_free(struct cores *cores);
/* Breaks the loop, when a leader has handed over. */
void cores_retire(struct cores *cores);
struct election_settings cores_election_settings(const struct cores *cores);
/* For db_open. */
struct db_handlers cores_db_handlers(struct server *server);
