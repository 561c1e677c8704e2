/* Gives the server its core, and connects that core to its store, the keyring and the election. A
 * single master has one core for life. One that takes part in an election gets a new core whenever
 * it begins or ceases to lead, so no state outlives a lease. The members above `id` are
 * borrowed. */
#pragma once

#include "master/config/options.h"
#include "master/failover/election.h"

struct leadership {
    struct master_options *options;
    struct server *server;
    struct listener *listener;
    struct db *db;
    struct keyring *keyring;
    char id[UUID_TEXT_SIZE]; /* under which this master stands for election */
    RotationRow *rotation;   /* the last step that the keyring has followed; or NULL */
    struct rotation_io rotation_io;
};

/* Sets the address that the master advertises. Call it before the keys are loaded. */
void leadership_find_address(struct master_options *options);
/* Makes the first core. Call this once the members above `id` are set, and the port is known. */
int leadership_start(struct leadership *leadership, struct error *err);
/* Puts a keyring that has just been loaded in use, and takes it over even if that fails. */
int leadership_install_keyring(struct leadership *leadership, struct keyring loaded,
                               struct error *err);
void leadership_free(struct leadership *leadership);
/* Breaks the loop. A leader first hands over to the next master. */
void leadership_retire(struct leadership *leadership);
struct election_settings leadership_election_settings(const struct leadership *leadership);
/* Returns the handlers that db_open needs for master.db. */
struct db_handlers leadership_db_handlers(struct server *server);
