#include "agent/api/state_json.h"

#include "agent/api/task_tree.h"
#include "common/base/text.h"
#include "common/client/destination.h"
#include "common/resources/v0_json.h"

static const char CAPABILITIES[] =
    "[\"MULTI_ROLE\",\"HIERARCHICAL_ROLE\",\"RESERVATION_REFINEMENT\",\"RESIZE_VOLUME\","
    "\"AGENT_OPERATION_FEEDBACK\",\"AGENT_DRAINING\",\"TASK_RESOURCE_LIMITS\"]";

/* Returns NULL if the resources name no role. */
static const char *allocated_role(struct resource_list resources)
{
    return resources.count && resources.items[0]->allocation_info
               ? resources.items[0]->allocation_info->role
               : NULL;
}

static void write_tasks(struct buf *out, const char *key, const struct task_tree_executor *executor,
                        bool live, bool queued)
{
    json_raw(out, key, "[");
    for (size_t i = 0; i < executor->task_count; i++) {
        const struct task_tree_task *entry = &executor->tasks[i];
        if (run_view_is_live(entry->view) != live || entry->view->is_queued != queued)
            continue;
        struct resource_list list = RESOURCES_OF(entry->task, resources);
        AUTO_RESOURCES struct resources resources = resources_of_list(list);
        v0_json_task(out, entry->task, &resources, text_or(allocated_role(list), "*"));
    }
    buf_putc(out, ']');
}

static void write_executor(struct async_request *async, const struct task_tree_executor *executor)
{
    struct buf *out = &async->body;
    const ExecutorInfo *info = executor->info;
    const char *role = allocated_role(RESOURCES_OF(info, resources));
    if (!role && executor->task_count)
        role = allocated_role(RESOURCES_OF(executor->tasks[0].task, resources));
    AUTO_RESOURCES struct resources held = { 0 };
    task_tree_add_resources(&held, executor);
    json_raw(out, NULL, "{");
    json_text(out, "id", info->executor_id->value);
    json_text(out, "name", text_or(info->name, ""));
    json_text(out, "source", text_or(info->source, ""));
    json_text(out, "container", executor->run_id);
    json_text(out, "directory", async_request_sandbox(async, executor->run_id));
    v0_json_resources(out, "resources", &held);
    json_text(out, "role", role);
    v0_json_labels(out, info->labels);
    if (info->has_type)
        json_text(out, "type",
                  pb_enum_name(&mesos__v1__executor_info__type__descriptor, (int)info->type));
    write_tasks(out, "tasks", executor, true, false);
    write_tasks(out, "queued_tasks", executor, true, true);
    write_tasks(out, "completed_tasks", executor, false, false);
    buf_putc(out, '}');
}

static void write_executors(struct async_request *async, const char *key,
                            const struct task_tree_framework *framework, bool active)
{
    json_raw(&async->body, key, "[");
    for (size_t i = 0; i < framework->executor_count; i++) {
        if (framework->executors[i]->is_active == active)
            write_executor(async, framework->executors[i]);
    }
    buf_putc(&async->body, ']');
}

static void write_frameworks(struct async_request *async, const char *key,
                             const struct task_tree *tree, bool active)
{
    struct buf *out = &async->body;
    json_raw(out, key, "[");
    for (size_t i = 0; i < tree->framework_count; i++) {
        const struct task_tree_framework *framework = tree->frameworks[i];
        const FrameworkInfo *info = framework->info;
        if (framework->is_active != active)
            continue;
        json_raw(out, NULL, "{");
        json_text(out, "id", info->id->value);
        json_text(out, "name", info->name);
        json_text(out, "user", info->user);
        json_number(out, "failover_timeout", info->failover_timeout);
        json_bool(out, "checkpoint", info->checkpoint);
        json_text(out, "hostname", text_or(info->hostname, ""));
        json_text(out, "principal", info->principal);
        v0_json_roles(out, info);
        write_executors(async, "executors", framework, true);
        write_executors(async, "completed_executors", framework, false);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void write_resources(struct buf *out, const AgentInfo *info, const struct task_tree *tree)
{
    AUTO_RESOURCES struct resources total = resources_of_list(RESOURCES_OF(info, resources));
    AUTO_RESOURCES struct resources used = task_tree_used_resources(tree);
    v0_json_resources(out, "resources", &total);
    v0_json_by_reservation(out, "", &total, v0_json_resources);
    v0_json_by_reservation(out, "_full", &total, v0_json_full_resources);
    v0_json_by_reservation(out, "_allocated", &used, v0_json_resources);
    json_raw(out, "resource_providers", "[]");
}

static void write_state(struct async_request *async)
{
    const struct api_server_settings *settings = &async->server->settings;
    const AgentInfo *info = settings->info;
    const char *ip = text_or(async->node.ip, "127.0.0.1");
    struct buf *out = &async->body;
    struct task_tree tree = task_tree_build(async);
    AUTO(destination_free) struct destination master = { 0 };
    struct error err;
    buf_putc(out, '{');
    v0_json_version(out);
    json_number(out, "start_time", (double)async->server->started.wall_ms / SECOND_MS);
    json_text(out, "id", text_or(async->node.id, ""));
    json_text(out, "pid",
              arena_printf(&async->arena, strchr(ip, ':') ? "slave(1)@[%s]:%d" : "slave(1)@%s:%d",
                           ip, info->port));
    json_text(out, "hostname", info->hostname);
    json_int64(out, "port", info->port);
    json_raw(out, "capabilities", CAPABILITIES);
    json_message(out, "domain", info->domain);
    write_resources(out, info, &tree);
    v0_json_attributes(out, info);
    if (destination_parse(&master, settings->master, &err) == 0)
        json_text(out, "master_hostname",
                  master.masters.count == 1 ? master.masters.items[0].host : NULL);
    flag_values_write_json(settings->flags, out);
    write_frameworks(async, "frameworks", &tree, true);
    write_frameworks(async, "completed_frameworks", &tree, false);
    buf_putc(out, '}');
}

void state_json_get(struct http_request *request)
{
    async_request_submit(async_request_create(request), API_WORKER_STATE, write_state);
}

void state_json_get_flags(struct http_request *request)
{
    const struct api_server *server = request->context;
    AUTO_BUF struct buf body = { 0 };
    buf_putc(&body, '{');
    flag_values_write_json(server->settings.flags, &body);
    buf_putc(&body, '}');
    http_respond_json(request, &body);
}
