/* Adapts what Spark is told. Its coarse-grained backend excludes an agent for good after two
 * failures, but does not count TASK_KILLED. So it is told that instead, and the master's blacklist,
 * which knows the true state and has timeouts, decides. That takes away Spark's own limit on
 * failures, so this module supplies one. It does no I/O, and one thread at a time may use it. */
#pragma once

#include "common/model/mesos_rules.h"

#define SPARK_PACKAGE "org.apache.spark.scheduler.cluster.mesos."
#define SPARK_FINE_BACKEND SPARK_PACKAGE "MesosFineGrainedSchedulerBackend"
#define SPARK_BACKEND SPARK_PACKAGE "MesosCoarseGrainedSchedulerBackend"

struct spark;

struct spark *spark_create(void);
void spark_destroy(struct spark *spark); /* accepts NULL */

/* Returns 0 if Spark may have the offer, and otherwise for how long it is to be refused. */
int64_t spark_note_offer(struct spark *spark, const Offer *offer, int64_t now_ms);
/* Notes that Spark has asked for that executor to be killed, so that its end is no failure. */
void spark_note_kill(struct spark *spark, const char *task_id);
/* May change `status`, with strings in `arena`. Returns what the user is to be told, or NULL. */
const char *spark_translate(struct spark *spark, TaskStatus *status, int64_t now_ms,
                            struct arena *arena);
/* Returns why the application must fail, once its executors start nowhere; until then NULL. */
const char *spark_fatal_error(const struct spark *spark);
