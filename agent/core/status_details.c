#include "agent/core/status_details.h"

#include <sys/wait.h>

#include "common/codec/json.h"
#include "common/model/container_info.h"

/* Adds the name of the network and the mapped ports, if the container has its own address. */
static void describe_network(const struct run *run, NetworkInfo *network, struct arena *arena)
{
    const ContainerInfo *container = launch_container(run->launch);
    if (!container || !run->address)
        return;
    struct port_mappings ports = container_ports(container, arena);
    network->name = container->n_network_infos ? container->network_infos[0]->name : NULL;
    network->port_mappings = ports.items;
    network->n_port_mappings = ports.count;
}

ContainerStatus *status_details_container(const struct node *node, const struct run *run,
                                          struct arena *arena)
{
    const ExecutorName *runs_in = run->launch->runs_in;
    const struct run *with_processes =
        runs_in && !runs_in->is_default ? map_get(&node->runs_by_id, runs_in->run_id) : run;
    uint32_t pid = with_processes ? with_processes->pid : 0;
    NetworkInfo *network = ARENA_MSG(arena, NetworkInfo);
    const char *ip = text_or(run_address(run), node->ip);
    if (ip)
        PB_APPEND(arena, network, ip_addresses,
                  ARENA_MSG(arena, NetworkInfoIPAddress, .ip_address = ip));
    describe_network(run, network, arena);
    ContainerStatus *container = ARENA_MSG(
        arena, ContainerStatus, MAYBE(executor_pid, pid != 0, pid),
        .container_id = ARENA_MSG(arena, ContainerID,
                                  .value = runs_in ? runs_in->run_id : run->launch->run_id));
    if (runs_in && runs_in->is_default)
        container->container_id = ARENA_MSG(arena, ContainerID, .value = run->launch->run_id,
                                            .parent = container->container_id);
    PB_APPEND(arena, container, network_infos, network);
    return container;
}

static void write_ports(struct buf *out, const ContainerInfo *container, struct arena *arena)
{
    struct port_mappings ports = container_ports(container, arena);
    json_raw(out, "Ports", "{");
    for (size_t i = 0; i < ports.count; i++) {
        const NetworkInfoPortMapping *port = ports.items[i];
        json_raw(out, arena_printf(arena, "%u/%s", port->container_port, port->protocol), "[{");
        json_text(out, "HostIp", "0.0.0.0");
        json_text(out, "HostPort", arena_printf(arena, "%u", port->host_port));
        buf_puts(out, "}]");
    }
    buf_putc(out, '}');
}

void status_details_add_inspection(const struct run *run, TaskStatus *status, struct arena *arena)
{
    const ContainerInfo *container = launch_container(run->launch);
    AUTO_BUF struct buf out = { 0 };
    if (!container || !container_is_docker(container))
        return;
    buf_puts(&out, "[{");
    json_text(&out, "Id", run->container_id);
    json_text(&out, "Name", arena_printf(arena, "/" CONTAINER_PREFIX "%s", run->launch->run_id));
    json_raw(&out, "State", "{\"Status\":\"running\",\"Running\":true");
    json_int64(&out, "Pid", run->pid);
    buf_putc(&out, '}');
    json_raw(&out, "Config", "{");
    json_text(&out, "Image", container_image(container));
    json_text(&out, "Hostname", container->hostname);
    buf_putc(&out, '}');
    json_raw(&out, "HostConfig", "{");
    json_text(&out, "NetworkMode", container_network(container));
    buf_putc(&out, '}');
    json_raw(&out, "NetworkSettings", "{");
    json_text(&out, "IPAddress", text_or(run->address, ""));
    write_ports(&out, container, arena);
    buf_puts(&out, "}}]");
    status->has_data = true;
    status->data = (ProtobufCBinaryData){ out.length, arena_copy(arena, out.data, out.length) };
}

static const char *exceeded_resource(TaskStatusReason reason)
{
    switch (reason) {
    case REASON_CONTAINER_LIMITATION_MEMORY:
        return "mem";
    case REASON_CONTAINER_LIMITATION_DISK:
        return "disk";
    default:
        return NULL;
    }
}

TaskResourceLimitation *status_details_limitation(const TaskInfo *task, const RunState *state,
                                                  struct arena *arena)
{
    const char *name = state->has_reason ? exceeded_resource(state->reason) : NULL;
    if (!name)
        return NULL;
    TaskResourceLimitation *limitation = ARENA_MSG(arena, TaskResourceLimitation);
    for (size_t i = 0; i < task->n_resources; i++) {
        if (text_equal(task->resources[i]->name, name))
            PB_APPEND(arena, limitation, resources, task->resources[i]);
    }
    return limitation;
}

CheckStatusInfo *status_details_check(const CheckInfo *check, const struct probe_result *result,
                                      struct arena *arena)
{
    CheckStatusInfo *status = ARENA_MSG(arena, CheckStatusInfo, SET(type, check->type));
    bool has_answer = result && result->has_answer;
    int code = has_answer ? result->code : 0;
    if (check->type == CHECK_INFO_TYPE_COMMAND)
        status->command =
            ARENA_MSG(arena, CheckStatusInfoCommand,
                      MAYBE(exit_code, has_answer && WIFEXITED(code), WEXITSTATUS(code)));
    else if (check->type == CHECK_INFO_TYPE_HTTP)
        status->http =
            ARENA_MSG(arena, CheckStatusInfoHttp, MAYBE(status_code, has_answer, (uint32_t)code));
    else
        status->tcp = ARENA_MSG(arena, CheckStatusInfoTcp,
                                MAYBE(succeeded, result && !result->timed_out, has_answer));
    return status;
}

CheckStatusInfo *status_details_last_check(const struct run *run, struct arena *arena)
{
    const CheckInfo *check = run->launch->task->check;
    if (!check || !run_has_processes(run))
        return NULL;
    return run->latest && run->latest->check_status ? pb_clone(run->latest->check_status, arena)
                                                    : status_details_check(check, NULL, arena);
}
