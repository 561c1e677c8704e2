/* Persistent volumes on disk. Each appears in a sandbox as a link to its directory.
 *
 * A list has four lines per volume: the root of its disk, empty for the work directory; its
 * directory beneath that, empty for a MOUNT disk; its place in the sandbox; and "rw" or "ro",
 * with ",noclaim" if the directory is not to become this user's. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

/* mkfs makes this directory, which is no volume's content. */
#define LOST_AND_FOUND "lost+found"

struct volume_place {
    const char *root;
    const char *beneath;
    const char *link;
    bool is_read_only;
    bool may_claim;
};

/* Cuts the next volume off *list, and returns false if there is none. */
bool volume_next(char **list, const char *work_dir, struct volume_place *volume);
/* Opens the volume's directory, through no link and no directory that a user could have put there.
 * Fails with err->sys == ENOENT if it is missing and is not to be created. */
int volume_open(const struct volume_place *volume, bool create, struct error *err);
