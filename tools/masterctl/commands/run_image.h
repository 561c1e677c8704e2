/* The flags of `masterctl run` that put a task in an image. */
#pragma once

#include "tools/masterctl/lib/ctl.h"

/* Exits if the name is malformed. */
ContainerInfo *image_describe(struct ctl *ctl, const char *name, bool must_pull);
/* Whether a --volume is HOST:CONTAINER[:ro], rather than a persistent volume's id. */
bool is_host_volume(const char *volume);
/* Exits if it is malformed, or `container` is NULL. */
void image_add_volume(struct ctl *ctl, ContainerInfo *container, const char *volume);
/* Keeps the tasks to agents that run images. If none does, the one that is tried will say why. */
bool image_constrain(struct ctl *ctl, struct shape *shape);
