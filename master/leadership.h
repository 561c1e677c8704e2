/* Gives the server its core, and connects that core to its store, the keyring and the election. A
 * single master has one core for life. One that takes part in an election gets a new core whenever
 * it begins or ceases to lead, so no state outlives a lease. The members above `id` are
 * borrowed. */
#pragma once

#include "master/config/options.h"
#include "master/failover/election.h"

struct cores {
    struct master_options *options;
    struct server *server;
    struct listener *gate;
    struct db *db;
    struct keyring *keyring;
    char id[UUID_TEXT_SIZE]; /* under which this master stands for election */
    RotationRow *rotation;   /* the last step that the keyring has followed; or NULL */
    struct rotation_io rotation_io;
};

/* Makes the first core. Call this once the members above `id` are set, and the port is known. */
int cores_start(struct cores *cores, struct error *err);
/* Puts a keyring that has just been loaded in use, and takes it over even if that fails. */
int cores_install_keyring(struct cores *cores, struct keyring loaded, struct error *err);
void cores_free(struct cores *cores);
/* Breaks the loop. A leader first hands over to the next master. */
void cores_retire(struct cores *cores);
struct election_settings cores_election_settings(const struct cores *cores);
/* Returns the handlers that db_open needs for master.db. */
struct db_handlers cores_db_handlers(struct server *server);
