#include "agent/launch/spec.h"

#include <inttypes.h>

#include "agent/shim/packet.h"
#include "common/base/text.h"
#include "common/resources/convert.h"

enum { MAX_PORT_VARIABLES = 1024 };

static void add_command(struct buf *packet, const CommandInfo *command)
{
    if (!command || !command->value)
        return;
    if (command->shell) {
        packet_add(packet, "program", "/bin/sh");
        packet_add(packet, "arg", "sh");
        packet_add(packet, "arg", "-c");
        packet_add(packet, "arg", "%s", command->value);
        return;
    }
    packet_add(packet, "program", "%s", command->value);
    for (size_t i = 0; i < MAX(command->n_arguments, 1); i++)
        packet_add(packet, "arg", "%s",
                   command->n_arguments ? command->arguments[i] : command->value);
}

static void add_ports(struct buf *packet, const TaskInfo *task)
{
    AUTO_RESOURCES struct resources resources = { 0 };
    struct error checked_by_master;
    resources_from_list(&resources, RESOURCES_OF(task, resources), &checked_by_master);
    AUTO(ranges_free) struct ranges all = resources_ranges(&resources, "ports");
    AUTO(ranges_free) struct ranges ports = ranges_lowest(&all, MAX_PORT_VARIABLES);
    for (size_t i = 0, index = 0; i < ports.count; i++) {
        for (uint64_t offset = 0; offset <= ports.items[i].last - ports.items[i].first; offset++)
            packet_add(packet, "env", "PORT%zu=%" PRIu64, index++, ports.items[i].first + offset);
    }
}

static void add_standard_variables(struct buf *packet, const RunLaunch *launch,
                                   const struct launch_settings *settings)
{
    const TaskInfo *task = launch->task;
    const FrameworkInfo *framework = launch->framework->info;
    const ResourceAllocationInfo *allocation =
        task->n_resources ? task->resources[0]->allocation_info : NULL;
    AUTO_FREE char *sandbox =
        xasprintf("%s/%s/%s", settings->work_dir, SANDBOXES_DIRECTORY, launch->run_id);
    AUTO_FREE char *agent_pid = xasprintf("slave(1)@%s", settings->endpoint);
    const char *const variables[][2] = {
        { "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" },
        { "MEZZO_TASK_ID", task->task_id->value },
        { RUN_ID_VARIABLE, launch->run_id },
        { "MESOS_FRAMEWORK_ID", framework->id->value },
        { "MESOS_EXECUTOR_ID", task->task_id->value },
        { "MESOS_SLAVE_ID", task->agent_id->value },
        { "MESOS_AGENT_ENDPOINT", settings->endpoint },
        { "MESOS_SLAVE_PID", agent_pid },
        { "MESOS_DIRECTORY", sandbox },
        { "MESOS_SANDBOX", sandbox },
        { "MESOS_ALLOCATION_ROLE", allocation ? allocation->role : NULL },
        { "MESOS_CHECKPOINT", framework->checkpoint ? "1" : "0" },
        { "MESOS_RECOVERY_TIMEOUT", framework->checkpoint ? "15mins" : NULL },
        { "MESOS_SUBSCRIPTION_BACKOFF_MAX", framework->checkpoint ? "2secs" : NULL },
        { "MESOS_HTTP_COMMAND_EXECUTOR", "0" },
        { "MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD", "5secs" },
        { "LIBPROCESS_PORT", "0" },
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (variables[i][1])
            packet_add(packet, "env", "%s=%s", variables[i][0], variables[i][1]);
    }
}

static void add_own_variables(struct buf *packet, const Environment *environment)
{
    for (size_t i = 0; environment && i < environment->n_variables; i++) {
        const EnvironmentVariable *variable = environment->variables[i];
        const SecretValue *secret = variable->secret ? variable->secret->value : NULL;
        if (secret && secret->data.len)
            packet_add(packet, "env", "%s=%.*s", variable->name, (int)secret->data.len,
                       (const char *)secret->data.data);
        else
            packet_add(packet, "env", "%s=%s", variable->name, text_or(variable->value, ""));
    }
}

void spec_describe(struct buf *packet, const RunLaunch *launch,
                   const struct launch_settings *settings)
{
    const CommandInfo *command = launch->task->command;
    packet_add(packet, "user", "%s", launch->user);
    /* Or else who does not allow it. */
    packet_add(packet, "root", "%s",
               !launch->root_allowed         ? "master"
               : !settings->root_submissions ? "agent"
                                             : "allowed");
    packet_add(packet, "open_files", "%" PRId64, settings->open_files);
    add_command(packet, command);
    add_standard_variables(packet, launch, settings);
    add_ports(packet, launch->task);
    add_own_variables(packet, command ? command->environment : NULL);
}
