/* The rules about Mesos's messages that master, agent and clients share: task states, roles, valid
 * names and limits on size. They keep no state, and a returned list points into its message. */
#pragma once

#include "common/codec/pb.h"

enum { MAX_NAME_LENGTH = 255 };
/* This is the largest status or message from an executor. Any master takes a frame that holds
 * one. */
enum { MAX_EXECUTOR_PAYLOAD = 16 << 20 };
/* One exchange on a task's channel carries at most this much of each output, and of input. */
enum { MAX_OUTPUT_PIECE = 256 << 10, MAX_INPUT_PIECE = 128 << 10 };
/* This limits an agent's description, and its reservations. Each must fit into a znode. */
enum { MAX_STORED_DESCRIPTION = 256 << 10 };

#define CALL(kind, ...) MSG(SchedulerCall, SET(type, SCHEDULER_CALL_TYPE_##kind), __VA_ARGS__)
#define EVENT(kind, ...) MSG(SchedulerEvent, SET(type, SCHEDULER_EVENT_TYPE_##kind), __VA_ARGS__)
#define EXECUTOR_EVENT(kind, ...) \
    MSG(ExecutorEvent, SET(type, EXECUTOR_EVENT_TYPE_##kind), __VA_ARGS__)

bool task_state_is_terminal(TaskState state);
const char *task_state_name(TaskState state);
/* Returns the state that `framework` is told: without PARTITION_AWARE, five states become
 * TASK_LOST. */
TaskState task_state_for(const FrameworkInfo *framework, TaskState state);

#define HAS_CAPABILITY(framework, name) \
    framework_has_capability(framework, FRAMEWORK_INFO_CAPABILITY_TYPE_##name)
bool framework_has_capability(const FrameworkInfo *framework, FrameworkInfoCapabilityType type);

struct role_names {
    const char *const *items;
    size_t count;
};

/* Gives the `roles` of a message that may be NULL. */
#define ROLES_OF(message)                                                                      \
    ((message) ? (struct role_names){ .items = (message)->roles, .count = (message)->n_roles } \
               : (struct role_names){ 0 })

bool framework_sets_role(const FrameworkInfo *framework);
/* Returns `roles` if the framework has MULTI_ROLE, unless it sets only `role`. Otherwise it returns
 * `role`, or "*". */
struct role_names framework_roles(const FrameworkInfo *framework);
bool roles_include(struct role_names roles, const char *role);

/* Returns the task's labels, discovery, container, health check and limits, without secrets.
 * Returns NULL if it has none, or they are so large that the master should not carry them. */
TaskExtras *task_extras(const TaskInfo *task, struct arena *arena);

struct task_infos {
    TaskInfo *const *items;
    size_t count;
};

/* Returns the tasks of a LAUNCH or a LAUNCH_GROUP, and none for any other operation. */
struct task_infos operation_tasks(const OfferOperation *operation);

/* Converts a REQUEST call. Each request stands for one task, and equal neighbours are counted
 * together. */
Demand *demand_of_requests(const SchedulerCallRequest *call, struct arena *arena);

bool executor_is_default(const ExecutorInfo *executor); /* accepts NULL */
/* Returns whether a task of a group shares its executor's limits. */
bool task_shares_limits(const TaskInfo *task);
/* Mesos lets `type` be left out where there is just a command or just HTTP. */
HealthCheckType health_check_type(const HealthCheck *check);

/* `what` names the id for the message, such as "task id". */
int check_id(const char *what, const char *id, struct error *err);
int check_role(const char *role, struct error *err);
int check_hostname(const char *hostname, struct error *err);
/* Returns the name in lower case and without a final dot. The caller frees it. */
char *hostname_canonical(const char *hostname);
int check_user_name(const char *user, struct error *err);
int check_uuid(ProtobufCBinaryData uuid, struct error *err);
/* Returns whether `role` is `ancestor` or lies beneath it. */
bool role_is_within(const char *role, const char *ancestor);

/* Returns the command on one line, cut to a length fit for a list. The caller frees it. */
char *command_summary(const CommandInfo *command);
int64_t duration_to_ms(const DurationInfo *duration);
/* Rounds up, so that only 0 gives 0. The result is capped at some years. */
int64_t seconds_to_ms(double seconds);
