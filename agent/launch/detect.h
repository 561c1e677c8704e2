/* Detects what this machine has to offer. */
#pragma once

#include "common/resources/convert.h"

/* Adds cpus, mem, disk, ports and gpus, each unless the list names it already, even as 0. */
void detect_resources(struct resource_list *list, const char *work_dir, const char *role,
                      size_t gpus, struct arena *arena);
/* Returns an id that changes each time that the machine starts. The caller frees it. */
char *detect_boot_id(void);
/* Warns if the kernel may give one of the ports in `total` to an outgoing connection. */
void detect_port_overlap(const struct resources *total);
