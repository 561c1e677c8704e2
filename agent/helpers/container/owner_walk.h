/* Walks a tree as root, to change the owners of some of its files. The walk follows no link and
 * enters no other mount. It judges a file by the descriptor through which that is then changed, so
 * a user who swaps files meanwhile gains nothing. */
#pragma once

#include <sys/stat.h>

#include "common/base/error.h"

struct owner_walk {
    bool (*wants)(const struct statx *status, void *argument);
    /* `file` is O_PATH. Returns -1 with errno set. */
    int (*change)(int file, const struct statx *status, void *argument);
    /* `directory` is O_PATH. NULL enters every one. */
    bool (*enters)(int directory, const struct statx *status, void *argument);
    void *argument;
    const char *activity; /* what to report as progress; NULL if no shim waits for the start */
};

/* `top` may be any kind of file, and is visited too. The walk goes on after a failure, and returns
 * the first. */
int owner_walk_run(const struct owner_walk *walk, int top, struct error *err);
/* Changes the owner of an O_PATH descriptor. Returns -1 with errno set. */
int owner_change(int file, uint32_t uid, uint32_t gid);
