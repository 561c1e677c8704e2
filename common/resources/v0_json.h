/* Writes the shapes of Mesos's older endpoints, such as /state, which master and agent share: ids
 * as strings, `slave` for agent, and resources as an object. Each function adds a member to the
 * caller's buffer, as those of json.h do. */
#pragma once

#include "common/codec/json.h"
#include "common/resources/convert.h"

void v0_json_resources(struct buf *out, const char *key, const struct resources *bag);
/* Writes the resources as messages, in both formats of reservations. */
void v0_json_full_resources(struct buf *out, const char *key, const struct resources *bag);

typedef void v0_json_bag_fn(struct buf *out, const char *key, const struct resources *bag);

/* Writes `reserved_resources` by role, and `unreserved_resources`, each with that suffix. */
void v0_json_by_reservation(struct buf *out, const char *suffix, const struct resources *bag,
                            v0_json_bag_fn *write);
void v0_json_attributes(struct buf *out, const AgentInfo *agent);
void v0_json_labels(struct buf *out, const Labels *labels);     /* accepts NULL */
void v0_json_roles(struct buf *out, const FrameworkInfo *info); /* `role` or `roles` */
void v0_json_version(struct buf *out);                          /* and the keys about the build */

/* These add an element to an array. `resources` is written in place of the message's own. */
void v0_json_task(struct buf *out, const Task *task, const struct resources *resources,
                  const char *role);
void v0_json_executor(struct buf *out, const ExecutorInfo *executor, const char *agent_id,
                      const struct resources *resources, const char *role);

VersionInfo *version_info(struct arena *arena);
