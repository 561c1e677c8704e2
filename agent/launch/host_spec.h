/* Turns the ContainerInfo of a run without an image into keys of its packet: its host volumes, its
 * rlimits and the capabilities that it drops. */
#pragma once

#include "common/base/buf.h"
#include "common/codec/pb.h"

/* Adds them to a "start" packet, or to the "probe" packet of a command. */
void host_spec_describe(struct buf *packet, const RunLaunch *launch);
