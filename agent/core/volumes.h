/* The persistent volumes among a run's resources: checks them, and describes them for the shim. */
#pragma once

#include "common/resources/convert.h"

bool resource_is_volume(const Resource *resource);
/* Checks that `resource` is well formed, and on a disk that this agent was told to offer. A master
 * that may not run tasks as root must not be able to name any other directory. */
int volume_check(const AgentInfo *agent, const Resource *resource, struct error *err);
int volumes_check(const AgentInfo *agent, const RunLaunch *launch, struct error *err);
/* Adds the lines that agent/runtime/volumes.h describes. */
void volume_describe(struct buf *out, const Resource *volume, bool may_claim);
void volumes_describe(struct buf *out, const RunLaunch *launch);
