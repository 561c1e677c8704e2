/* Makes and checks masters' ids. Whoever can write to ZooKeeper can enter the election under any
 * name, and clients trust the names of standbys. So the last part of a master's id is a keyed
 * digest of the rest, and of its hostname and port.
 *
 * The id also tells the leader what a standby is ready for, since the znode has Mesos's fields
 * only: its UUID version is 8 from the release after 0.1.0 on, and its first digits name its newest
 * key. */
#pragma once

#include "common/base/rng.h"
#include "common/codec/pb.h"
#include "master/auth/shared_keys.h"

void master_id_make(char id[UUID_TEXT_SIZE], const char *hostname, uint32_t port,
                    const struct shared_keys *keys);
bool master_id_is_sealed(const MasterInfo *info, const char *key); /* false for an empty key */
/* These two mean something only for an id that is sealed. */
bool master_id_is_upgraded(const MasterInfo *info);
bool master_id_names_key(const MasterInfo *info, const char *key);
