/* Adapts what Spark is told. It does no I/O, and one thread at a time may use it.
 *
 * The coarse-grained backend excludes an agent for good after two failures, but does not count
 * TASK_KILLED. So it is told that instead, and the master's blacklist, which knows the true state
 * and has timeouts, decides. That takes away Spark's own limit on failures, so this module supplies
 * one.
 *
 * The fine-grained backend takes any failed task for a lost executor, and then waits for room for
 * a second executor beside the live one. It too is told TASK_KILLED. Spark still counts that task's
 * failure, since it reads the cause from the status's data and not from its state. */
#pragma once

#include "common/model/mesos_rules.h"

#define SPARK_PACKAGE "org.apache.spark.scheduler.cluster.mesos."
#define SPARK_FINE_BACKEND SPARK_PACKAGE "MesosFineGrainedSchedulerBackend"
#define SPARK_BACKEND SPARK_PACKAGE "MesosCoarseGrainedSchedulerBackend"

struct spark;

enum spark_mode { SPARK_COARSE_GRAINED, SPARK_FINE_GRAINED };

struct spark *spark_create(enum spark_mode mode);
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
