#include "master/core/calls/validate.h"

#include <math.h>

#include "common/model/container_info.h"
#include "common/model/uri.h"
#include "master/core/calls/executors.h"
#include "master/core/calls/validate_checks.h"
#include "master/core/calls/validate_containers.h"
#include "master/core/calls/validate_groups.h"

bool proposed_task_has_custom_executor(const struct proposed_task *proposed)
{
    return proposed->executor_info && !executor_is_default(proposed->executor_info);
}

const CommandInfo *proposed_task_command(const struct proposed_task *proposed)
{
    return proposed_task_has_custom_executor(proposed) ? proposed->executor_info->command
                                                       : proposed->task->command;
}

const char *proposed_task_named_user(const struct proposed_task *proposed)
{
    const CommandInfo *command = proposed_task_command(proposed);
    return text_or(command ? command->user : NULL, proposed->framework->info->user);
}

static int check_task_id(const struct proposed_task *proposed, struct error *err)
{
    const char *id = proposed->task->task_id->value;
    if (check_id("task id", id, err) < 0)
        return -1;
    const struct task *holder = map_get(&proposed->framework->tasks_by_id, id);
    if (!holder)
        return 0;
    const char *state = "has not ended";
    if (holder->row.written_off)
        state = "was lost but may still be running";
    else if (holder->row.vacated)
        state = "has ended but is not acknowledged yet";
    return error_set(err, "the task id '%s' is in use by a task on %s that %s", id,
                     holder->row.hostname, state);
}

static int check_agent(const struct proposed_task *proposed, struct error *err)
{
    const char *aimed_at = proposed->task->agent_id->value;
    if (text_equal(aimed_at, proposed->agent->id))
        return 0;
    return error_set(
        err, "the task is aimed at the agent %.255s, but its offer is for the agent %s on %s",
        aimed_at, proposed->agent->id, proposed->agent->info->hostname);
}

static int check_times(const struct proposed_task *proposed, struct error *err)
{
    const TaskInfo *task = proposed->task;
    if (task->kill_policy && task->kill_policy->grace_period &&
        task->kill_policy->grace_period->nanoseconds < 0)
        return error_set(err, "kill_policy.grace_period is negative");
    if (task->max_completion_time && task->max_completion_time->nanoseconds < 0)
        return error_set(err, "max_completion_time is negative");
    return 0;
}

static int check_allocation(struct resource_list list, const char *role, struct error *err)
{
    for (size_t i = 0; i < list.count; i++) {
        const ResourceAllocationInfo *allocation = list.items[i]->allocation_info;
        if (allocation && allocation->role && !text_equal(allocation->role, role))
            return error_set(
                err, "resource '%s' is allocated to the role '%.255s', but the offer to '%s'",
                list.items[i]->name, allocation->role, role);
    }
    return 0;
}

static int check_resources(const struct proposed_task *proposed, struct error *err)
{
    if (!proposed->task->n_resources)
        return error_set(err, "the task asks for no resources");
    return check_allocation(RESOURCES_OF(proposed->task, resources), proposed->role, err);
}

/* A volume appears in the sandbox as a link, which cannot be made read-only from outside. */
static int check_volumes(const struct proposed_task *proposed, struct error *err)
{
    const struct resources *bags[] = { &proposed->resources, &proposed->executor_resources };
    for (size_t which = 0; which < COUNT_OF(bags); which++) {
        for (size_t i = 0; i < bags[which]->count; i++) {
            const struct resource_kind *kind = bags[which]->items[i].kind;
            const Volume *volume =
                resource_kind_volume(kind) ? resource_kind_disk(kind)->volume : NULL;
            if (!volume)
                continue;
            if (bags[which] == &proposed->executor_resources && resource_kind_is_shared(kind))
                return error_set(err, "an executor cannot have a shared volume of its own");
            if (!path_stays_beneath(volume->container_path) ||
                path_is_task_output(volume->container_path))
                return error_set(err,
                                 "the volume '%s' needs a container_path within the sandbox, "
                                 "other than the task's output",
                                 resource_kind_volume(kind)->id);
            if (volume->mode != VOLUME_MODE_RW && proposed_task_has_custom_executor(proposed))
                return error_set(err,
                                 "Mezzo does not support read-only volumes with a custom executor");
        }
    }
    return 0;
}

static int check_variable(const EnvironmentVariable *variable, struct error *err)
{
    if (!*variable->name || strchr(variable->name, '='))
        return error_set(err, "its name is empty or holds '='");
    if (variable->type == ENVIRONMENT_VARIABLE_TYPE_VALUE) {
        if (!variable->value || variable->secret)
            return error_set(err, "a VALUE needs `value`, and no `secret`");
        return 0;
    }
    if (variable->type != ENVIRONMENT_VARIABLE_TYPE_SECRET)
        return error_set(err, "its type is unknown");
    const Secret *secret = variable->secret;
    if (secret && secret->type == SECRET_TYPE_REFERENCE)
        return error_set(err, "Mezzo has no secret store to refer to; pass the secret by value");
    if (variable->value || !secret || secret->type != SECRET_TYPE_VALUE || !secret->value ||
        secret->reference)
        return error_set(err, "a SECRET needs a `secret` with a value, and no `value` of its own");
    if (secret->value->data.len && memchr(secret->value->data.data, 0, secret->value->data.len))
        return error_set(err, "its secret holds a NUL");
    return 0;
}

int validate_environment(const CommandInfo *command, struct error *err)
{
    const Environment *environment = command ? command->environment : NULL;
    for (size_t i = 0; environment && i < environment->n_variables; i++) {
        if (check_variable(environment->variables[i], err) < 0)
            return error_wrap(err, "environment variable '%.255s'",
                              environment->variables[i]->name);
    }
    return 0;
}

static int check_command(const struct proposed_task *proposed, struct error *err)
{
    const CommandInfo *command = proposed_task_command(proposed);
    if (validate_environment(command, err) < 0)
        return -1;
    for (size_t i = 0; command && i < command->n_uris; i++) {
        if (uri_check(command->uris[i], err) < 0)
            return error_wrap(err, "uris[%zu]", i);
    }
    return 0;
}

static int check_limits(const struct proposed_task *proposed, struct error *err)
{
    for (size_t i = 0; i < proposed->task->n_limits; i++) {
        const TaskInfoLimitsEntry *limit = proposed->task->limits[i];
        if (!text_equal(limit->key, "cpus") && !text_equal(limit->key, "mem"))
            return error_set(err, "only cpus and mem can have a limit, not '%.255s'",
                             text_or(limit->key, ""));
        int64_t requested = resources_amount(&proposed->resources, limit->key);
        if (!requested)
            return error_set(err, "the task has a limit on %s but asks for none", limit->key);
        if (!limit->value || !(round(limit->value->value * 1000) >= (double)requested))
            return error_set(err, "the limit on %s is below what the task asks for", limit->key);
    }
    return 0;
}

static int check_shape(const struct proposed_task *proposed, struct error *err)
{
    const TaskInfo *task = proposed->task;
    if (proposed->is_in_group)
        return validate_group_member(proposed, err);
    if (!task->command == !task->executor)
        return error_set(err, "a task needs exactly one of `command` and `executor`");
    if (!task_shares_limits(task))
        return error_set(err, "share_cgroups can be false only in a task group");
    return 0;
}

static int check_executor(const struct proposed_task *proposed, struct error *err)
{
    const ExecutorInfo *info = proposed->executor_info;
    if (!info)
        return 0;
    if (check_id("executor id", info->executor_id->value, err) < 0)
        return -1;
    if (info->shutdown_grace_period && info->shutdown_grace_period->nanoseconds < 0)
        return error_set(err, "executor.shutdown_grace_period is negative");
    if (info->framework_id && !text_equal(info->framework_id->value, proposed->framework->id))
        return error_set(err, "executor.framework_id is %.255s, but the framework is %s",
                         info->framework_id->value, proposed->framework->id);
    if (executor_is_default(info) && !proposed->is_in_group)
        return error_set(err, "an executor of type DEFAULT is only for task groups");
    if (!info->command && !executor_is_default(info))
        return error_set(err, "the executor has no `command`");
    return check_allocation(RESOURCES_OF(info, resources), proposed->role, err);
}

static int check_same_executor(const struct proposed_task *proposed, struct error *err)
{
    const struct task *running = proposed->executor;
    if (!running)
        return 0;
    const char *field =
        executor_difference(running->row.executor_digest, proposed->executor_digest);
    if (!field)
        return 0;
    return error_set(err,
                     "the executor '%s' is running on %s with a different `%s`; describe it "
                     "in the same way, or give this one another id",
                     running->row.task_id, running->row.hostname, field);
}

static int check_fit(const struct proposed_task *proposed, struct error *err)
{
    bool with_executor = !proposed->executor && proposed->executor_resources.count;
    if (resources_contain(proposed->available, &proposed->resources)) {
        if (!with_executor)
            return 0;
        AUTO_RESOURCES struct resources left = resources_copy(proposed->available);
        resources_subtract_exclusive(&left, &proposed->resources);
        if (resources_contain(&left, &proposed->executor_resources))
            return 0;
    }
    AUTO_FREE char *wanted = resources_format(&proposed->resources);
    AUTO_FREE char *for_executor = resources_format(&proposed->executor_resources);
    AUTO_FREE char *available = resources_format(proposed->available);
    return error_set(err,
                     "the task asks for more than its offer holds: it wants %.300s%s%.300s, and "
                     "what is left of the offer is %s",
                     wanted, with_executor ? ", its new executor " : "",
                     with_executor ? for_executor : "", text_or(available, "nothing"));
}

/* An agent of 0.1.0 would start the command without what it has asked for. */
static int check_host_settings(const struct proposed_task *proposed, struct error *err)
{
    const ContainerInfo *container = proposed_task_has_custom_executor(proposed)
                                         ? proposed->executor_info->container
                                         : proposed->task->container;
    if (!container || proposed->agent->applies_host_settings)
        return 0;
    const LinuxInfo *info = container->linux_info ? container->linux_info : MSG(LinuxInfo);
    const Labels *labels = proposed_task_has_custom_executor(proposed)
                               ? proposed->executor_info->labels
                               : proposed->task->labels;
    const CapabilityInfo *sets[] = { info->capability_info, info->effective_capabilities,
                                     info->bounding_capabilities };
    bool has_image = container_image(container) != NULL;
    bool asks = container->rlimit_info || (has_image && labels_have(labels, IMAGE_ROOT_LABEL));
    /* Every agent's containers begin with no capability, which is what an empty set asks for. */
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        asks = asks || (sets[i] && (!has_image || sets[i]->n_capabilities));
    for (size_t i = 0; !has_image && i < container->n_volumes; i++)
        asks = asks || volume_host_path(container->volumes[i]);
    return asks ? error_set(err,
                            "the agent on %s is too old for rlimit_info, capabilities, root in an "
                            "image, and host volumes without an image; upgrade it",
                            proposed->agent->info->hostname)
                : 0;
}

int validate_task(const struct proposed_task *proposed, struct error *err)
{
    static int (*const checks[])(const struct proposed_task *, struct error *) = {
        check_task_id,       check_agent,
        check_times,         validate_checks,
        check_resources,     check_volumes,
        check_command,       validate_container_form,
        check_limits,        check_shape,
        check_executor,      check_same_executor,
        check_fit,           validate_container_use,
        check_host_settings,
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (checks[i](proposed, err) < 0)
            return -1;
    }
    return 0;
}
