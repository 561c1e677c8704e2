/* Whoever can write to ZooKeeper can enter the election under any name, and clients trust the names
 * of standbys. So the last part of a master's id is a keyed digest of the rest, and of its place.
 */
#pragma once

#include "common/base/rng.h"
#include "common/wire/pb.h"

void master_id_make(char id[UUID_TEXT_SIZE], const char *hostname, uint32_t port, const char *key);
bool master_id_is_sealed(const MasterInfo *info, const char *key);
