/* --enforce_container_disk_quota: measures sandboxes and volumes off the loop, and has the core
 * kill the runs that overfill them. */
#pragma once

#include "agent/api/janitor.h"

struct disk_quota;

/* Borrows `settings`. `feed` gives the core, for an input. */
struct disk_quota *disk_quota_create(struct event_base *base,
                                     const struct janitor_settings *settings,
                                     struct node *(*feed)(void *context), void *context);
void disk_quota_destroy(struct disk_quota *quota); /* accepts NULL */
