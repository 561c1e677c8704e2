/* What a container asks for beyond its image and its volumes: root, capabilities, limits, a network
 * and Docker's parameters. This is where a task's fields become podman's options, each as one word
 * after a name of ours or of the operator's. */
#pragma once

#include "common/base/error.h"
#include "common/codec/pb.h"

/* Adds them to a "start" packet. `allowed` is --container_allow, and may be NULL. The error is fit
 * for KEY_REFUSAL. */
int image_options_describe(struct buf *packet, const RunLaunch *launch, const char *allowed,
                           struct error *err);
