/* --enforce_container_disk_quota: measures sandboxes and volumes off the loop, and has the core
 * kill the runs that overfill them. */
#pragma once

#include "agent/host/sandbox_gc.h"

struct disk_quota;

/* Borrows `settings`. `feed` returns the core when it is about to be given an input. */
struct disk_quota *disk_quota_create(struct event_base *base,
                                     const struct sandbox_gc_settings *settings,
                                     struct node *(*feed)(void *context), void *context);
void disk_quota_destroy(struct disk_quota *quota); /* accepts NULL */

typedef void end_fn(void *context, const char *run_id, uint32_t pid, const struct run_end *end);

/* Passes the end on, at once or after measuring the run's volumes, which may turn it into a
 * failure.
 */
void disk_quota_check_end(struct disk_quota *quota, const char *run_id, uint32_t pid,
                          const struct run_end *end, end_fn *on_checked);
