#include "agent/core/status_details.h"

#include "common/codec/json.h"
#include "common/model/container_info.h"

void containers_describe_network(const struct run *run, NetworkInfo *network, struct arena *arena)
{
    const ContainerInfo *container = launch_container(run->launch);
    if (!container || !run->address)
        return;
    struct port_mappings ports = container_ports(container, arena);
    network->name = container->n_network_infos ? container->network_infos[0]->name : NULL;
    network->port_mappings = ports.items;
    network->n_port_mappings = ports.count;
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

void containers_add_inspection(const struct run *run, TaskStatus *status, struct arena *arena)
{
    const ContainerInfo *container = launch_container(run->launch);
    AUTO_BUF struct buf out = { 0 };
    if (!container || !container_is_docker(container))
        return;
    buf_puts(&out, "[{");
    json_text(&out, "Id", run->container_id);
    json_text(&out, "Name", arena_printf(arena, "/" CONTAINER_PREFIX "%s", run->launch->run_id));
    json_raw(&out, "State", "{\"Status\":\"running\",\"Running\":true");
    json_whole(&out, "Pid", run->pid);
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
