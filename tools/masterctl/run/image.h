/* Turns the flags of `masterctl run` that put a task in an image into a ContainerInfo, which lives
 * in the arena of the ctl's flags. */
#pragma once

#include "tools/masterctl/lib/ctl.h"
#include "tools/masterctl/lib/task_size.h"

/* Exits if the name is malformed. */
ContainerInfo *image_describe(struct ctl *ctl, const char *name, bool must_pull);
/* Returns the labels of a task that asks to be root of its image. */
Labels *image_root_labels(struct ctl *ctl);
/* Returns whether a --volume is HOST:CONTAINER[:ro], rather than a persistent volume's id. */
bool image_is_host_volume(const char *volume);
/* Exits if the volume is malformed, or `container` is NULL. */
void image_add_volume(struct ctl *ctl, ContainerInfo *container, const char *volume);
/* Keeps the tasks to agents that run images. If none does, the one that is tried will say why. */
bool image_constrain(struct ctl *ctl, struct task_size *task_size);
