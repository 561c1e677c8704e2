#include "master/core/calls/validate_groups.h"

/* These are in thousandths, and are the same as in Mesos. */
enum { LEAST_CPUS = 10, LEAST_MEM = 32000 };

int validate_group_member(const struct proposed_task *proposed, struct error *err)
{
    const TaskInfo *task = proposed->task;
    const ExecutorInfo *executor = proposed->executor_info;
    if (task->executor &&
        !text_equal(task->executor->executor_id->value, executor->executor_id->value))
        return error_set(err, "it names another executor than its group does");
    if (executor_is_default(executor) && !task->command)
        return error_set(err, "a task of the default executor needs a `command`");
    if (task->container && task->container->type == CONTAINER_INFO_TYPE_DOCKER)
        return error_set(err, "a task of a group cannot have a DOCKER container");
    if (task->n_limits && task_shares_limits(task))
        return error_set(err, "a task of a group can have `limits` only if its "
                              "container.linux_info.share_cgroups is false");
    return 0;
}

static int check_group_executor(const struct proposed_task *first, struct error *err)
{
    const ExecutorInfo *executor = first->executor_info;
    const struct resources *size = &first->executor_resources;
    if (!executor->has_type || executor->type == EXECUTOR_INFO_TYPE_UNKNOWN)
        return error_set(err, "the executor of a group needs a `type`: DEFAULT or CUSTOM");
    if (executor_is_default(executor) && executor->command)
        return error_set(err, "the default executor cannot have a `command`");
    if (executor->container && executor->container->type == CONTAINER_INFO_TYPE_DOCKER)
        return error_set(err, "the executor of a group cannot have a DOCKER container");
    if (resources_amount(size, "cpus") < LEAST_CPUS || resources_amount(size, "mem") < LEAST_MEM ||
        !resources_amount(size, "disk"))
        return error_set(
            err, "the executor of a group needs at least 0.01 cpus, 32 MB of mem, and some disk");
    return 0;
}

static int check_ids_differ(const struct proposed_task *members, size_t count, struct error *err)
{
    struct map seen = { 0 };
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        const char *id = members[i].task->task_id->value;
        if (map_get(&seen, id))
            result = error_set(err, "the group has two tasks with the id '%.255s'", id);
        map_put(&seen, id, BORROW(id));
    }
    map_free(&seen);
    return result;
}

int validate_group(const struct proposed_task *members, size_t count, struct error *err)
{
    for (size_t i = 1; i < count; i++) {
        if (task_shares_limits(members[i].task) != task_shares_limits(members[0].task))
            return error_set(err, "the tasks of a group must agree on share_cgroups");
    }
    if (check_group_executor(members, err) < 0)
        return -1;
    return check_ids_differ(members, count, err);
}
