#include "common/model/mesos_rules.h"

#include <ctype.h>
#include <math.h>

#include "common/base/text.h"
#include "common/model/container_info.h"

enum { MAX_SUMMARY_LENGTH = 500 };

bool task_state_is_terminal(TaskState state)
{
    switch (state) {
    case TASK_STAGING:
    case TASK_STARTING:
    case TASK_RUNNING:
    case TASK_KILLING:
    case TASK_UNREACHABLE:
    case TASK_UNKNOWN:
        return false;
    default:
        return true;
    }
}

const char *task_state_name(TaskState state)
{
    return pb_enum_name(&mesos__v1__task_state__descriptor, (int)state);
}

TaskState task_state_for(const FrameworkInfo *framework, TaskState state)
{
    switch (state) {
    case TASK_DROPPED:
    case TASK_UNREACHABLE:
    case TASK_GONE:
    case TASK_GONE_BY_OPERATOR:
    case TASK_UNKNOWN:
        return HAS_CAPABILITY(framework, PARTITION_AWARE) ? state : TASK_LOST;
    default:
        return state;
    }
}

bool framework_has_capability(const FrameworkInfo *framework, FrameworkInfoCapabilityType type)
{
    for (size_t i = 0; i < framework->n_capabilities; i++) {
        if (framework->capabilities[i]->has_type && framework->capabilities[i]->type == type)
            return true;
    }
    return false;
}

bool framework_sets_role(const FrameworkInfo *framework)
{
    return framework->role && framework->role != mesos__v1__framework_info__role__default_value;
}

struct role_names framework_roles(const FrameworkInfo *framework)
{
    static const char *const any_role = "*";
    /* mesoshttp can declare MULTI_ROLE, but has no means of setting `roles`. */
    if (HAS_CAPABILITY(framework, MULTI_ROLE) &&
        (framework->n_roles || !framework_sets_role(framework)))
        return (struct role_names){ .items = framework->roles, .count = framework->n_roles };
    return (struct role_names){ .items = framework->role ? &framework->role : &any_role,
                                .count = 1 };
}

bool roles_include(struct role_names roles, const char *role)
{
    for (size_t i = 0; i < roles.count; i++) {
        if (text_equal(roles.items[i], role))
            return true;
    }
    return false;
}

struct task_infos operation_tasks(const OfferOperation *operation)
{
    if (operation->type == OFFER_OPERATION_TYPE_LAUNCH && operation->launch)
        return (struct task_infos){ .items = operation->launch->task_infos,
                                    .count = operation->launch->n_task_infos };
    if (operation->type == OFFER_OPERATION_TYPE_LAUNCH_GROUP && operation->launch_group)
        return (struct task_infos){ .items = operation->launch_group->task_group->tasks,
                                    .count = operation->launch_group->task_group->n_tasks };
    return (struct task_infos){ 0 };
}

static int check_name(const char *what, const char *name, const char *forbidden, struct error *err)
{
    if (!*name)
        return error_set(err, "the %s is empty", what);
    if (strlen(name) > MAX_NAME_LENGTH)
        return error_set(err, "the %s '%.40s...' is longer than %d bytes", what, name,
                         MAX_NAME_LENGTH);
    for (const char *c = name; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return error_set(err, "the %s '%s' holds a control character", what, name);
        if (strchr(forbidden, *c))
            return error_set(err, "the %s '%s' may not hold '%c'", what, name, *c);
    }
    return 0;
}

int check_id(const char *what, const char *id, struct error *err)
{
    if (text_equal(id, ".") || text_equal(id, ".."))
        return error_set(err, "the %s may not be '%s'", what, id);
    return check_name(what, id, "/\\", err);
}

int check_role(const char *role, struct error *err)
{
    if (text_equal(role, "*"))
        return 0;
    if (check_name("role", role, " ", err) < 0)
        return -1;
    AUTO_FREE char *copy = xstrdup(role);
    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "/");
        if (!*part || *part == '-' || text_equal(part, ".") || text_equal(part, "..") ||
            text_equal(part, "*"))
            return error_set(err,
                             "the role '%s' is malformed: no part may be empty, '.', '..' or '*', "
                             "or begin with '-'",
                             role);
    }
    return 0;
}

char *hostname_canonical(const char *hostname)
{
    char *name = text_lower(hostname);
    size_t length = strlen(name);
    if (length > 1 && name[length - 1] == '.')
        name[length - 1] = '\0';
    return name;
}

int check_hostname(const char *hostname, struct error *err)
{
    if (check_name("hostname", hostname, "", err) < 0)
        return -1;
    for (const char *c = hostname; *c; c++) {
        if ((unsigned char)*c > 0x7f || (!isalnum((unsigned char)*c) && !strchr(".-_:", *c)))
            return error_set(
                err, "the hostname '%s' may hold only letters, digits, '.', '-', '_' and ':'",
                hostname);
    }
    return 0;
}

int check_user_name(const char *user, struct error *err)
{
    return check_name("user name", user, ":/", err);
}

int check_uuid(ProtobufCBinaryData uuid, struct error *err)
{
    if (uuid.len != 16 || uuid.data[6] >> 4 < 1 || uuid.data[6] >> 4 > 5)
        return error_set(err, "the uuid is not 16 bytes of a UUID of version 1 to 5");
    return 0;
}

bool role_is_within(const char *role, const char *ancestor)
{
    size_t length = strlen(ancestor);
    return strncmp(role, ancestor, length) == 0 && (role[length] == '\0' || role[length] == '/');
}

char *command_summary(const CommandInfo *command)
{
    if (!command)
        return NULL;
    AUTO_BUF struct buf line = { 0 };
    buf_puts(&line, text_or(command->value, ""));
    for (size_t i = 1;
         !command->shell && i < command->n_arguments && line.length <= MAX_SUMMARY_LENGTH; i++) {
        const char *word = command->arguments[i];
        if (*word && !strpbrk(word, " \t\n"))
            buf_printf(&line, " %s", word);
        else
            buf_printf(&line, " '%s'", word);
    }
    return text_shorten(buf_text(&line), MAX_SUMMARY_LENGTH);
}

int64_t duration_to_ms(const DurationInfo *duration)
{
    return duration->nanoseconds / 1000000;
}

Demand *demand_of_requests(const SchedulerCallRequest *call, struct arena *arena)
{
    Demand *demand = ARENA_MSG(arena, Demand);
    AUTO_BUF struct buf previous = { 0 };
    for (size_t i = 0; i < call->n_requests; i++) {
        const Request *request = call->requests[i];
        struct buf packed = { 0 };
        pb_pack(request, &packed);
        if (!i || packed.length != previous.length ||
            memcmp(buf_text(&packed), buf_text(&previous), packed.length) != 0)
            PB_APPEND(arena, demand, wishes,
                      ARENA_MSG(arena, DemandWish, .resources = request->resources,
                                .n_resources = request->n_resources,
                                .agent_id = request->agent_id ? request->agent_id->value : NULL));
        demand->wishes[demand->n_wishes - 1]->tasks++;
        buf_free(&previous);
        previous = packed;
    }
    return demand;
}

bool executor_is_default(const ExecutorInfo *executor)
{
    return executor && executor->type == EXECUTOR_INFO_TYPE_DEFAULT;
}

bool task_shares_limits(const TaskInfo *task)
{
    const LinuxInfo *linux_info = task->container ? task->container->linux_info : NULL;
    return !linux_info || !linux_info->has_share_cgroups || linux_info->share_cgroups;
}

HealthCheckType health_check_type(const HealthCheck *check)
{
    bool has_command = check->command != NULL;
    bool has_http = check->http != NULL;
    if (check->has_type || has_command == has_http)
        return check->type;
    return check->command ? HEALTH_CHECK_TYPE_COMMAND : HEALTH_CHECK_TYPE_HTTP;
}

int64_t seconds_to_ms(double seconds)
{
    return seconds > 0 ? (int64_t)ceil(MIN(seconds, 1e9) * 1000) : 0;
}

static HealthCheck *without_environment(const HealthCheck *check, struct arena *arena)
{
    HealthCheck *copy = pb_clone(check, arena);
    if (copy && copy->command)
        copy->command->environment = NULL;
    return copy;
}

TaskExtras *task_extras(const TaskInfo *task, struct arena *arena)
{
    enum { MAX_EXTRAS_SIZE = 64 << 10 };
    TaskExtras *extras =
        ARENA_MSG(arena, TaskExtras, .labels = task->labels, .discovery = task->discovery,
                  .container = container_without_secrets(task->container, arena),
                  .health_check = without_environment(task->health_check, arena));
    for (size_t i = 0; i < task->n_limits; i++)
        PB_APPEND(arena, extras, limits,
                  ARENA_MSG(arena, TaskExtrasLimitsEntry, .key = task->limits[i]->key,
                            .value = task->limits[i]->value));
    size_t size = protobuf_c_message_get_packed_size(&extras->base);
    return size && size <= MAX_EXTRAS_SIZE ? extras : NULL;
}
