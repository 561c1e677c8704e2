#include "agent/api/state_json.h"

#include "agent/api/task_tree.h"
#include "common/base/text.h"
#include "common/client/destination.h"
#include "common/resources/v0_json.h"

static const char CAPABILITIES[] =
    "[\"MULTI_ROLE\",\"HIERARCHICAL_ROLE\",\"RESERVATION_REFINEMENT\",\"RESIZE_VOLUME\","
    "\"AGENT_OPERATION_FEEDBACK\",\"AGENT_DRAINING\",\"TASK_RESOURCE_LIMITS\"]";

static void write_tasks(struct buf *out, const char *key, const struct census_executor *executor,
                        bool live, bool queued)
{
    json_raw(out, key, "[");
    for (size_t i = 0; i < executor->task_count; i++) {
        const struct census_task *entry = &executor->tasks[i];
        if (view_is_live(entry->view) != live || entry->view->is_queued != queued)
            continue;
        struct resource_list list = RESOURCES_OF(entry->task, resources);
        AUTO_RESOURCES struct resources resources = resources_of_list(list);
        old_json_task(out, entry->task, &resources, text_or(allocated_role(list), "*"));
    }
    buf_putc(out, ']');
}

static void write_executor(struct inquiry *inquiry, const struct census_executor *executor)
{
    struct buf *out = &inquiry->body;
    const ExecutorInfo *info = executor->info;
    const char *role = allocated_role(RESOURCES_OF(info, resources));
    if (!role && executor->task_count)
        role = allocated_role(RESOURCES_OF(executor->tasks[0].task, resources));
    AUTO_RESOURCES struct resources held = { 0 };
    census_add_held(&held, executor);
    json_raw(out, NULL, "{");
    json_text(out, "id", info->executor_id->value);
    json_text(out, "name", text_or(info->name, ""));
    json_text(out, "source", text_or(info->source, ""));
    json_text(out, "container", executor->run_id);
    json_text(out, "directory", inquiry_sandbox(inquiry, executor->run_id));
    old_json_resources(out, "resources", &held);
    json_text(out, "role", role);
    old_json_labels(out, info->labels);
    if (info->has_type)
        json_text(out, "type",
                  pb_enum_name(&mesos__v1__executor_info__type__descriptor, (int)info->type));
    write_tasks(out, "tasks", executor, true, false);
    write_tasks(out, "queued_tasks", executor, true, true);
    write_tasks(out, "completed_tasks", executor, false, false);
    buf_putc(out, '}');
}

static void write_executors(struct inquiry *inquiry, const char *key,
                            const struct census_framework *framework, bool live)
{
    json_raw(&inquiry->body, key, "[");
    for (size_t i = 0; i < framework->executor_count; i++) {
        if (view_is_live(framework->executors[i]->view) == live)
            write_executor(inquiry, framework->executors[i]);
    }
    buf_putc(&inquiry->body, ']');
}

static void write_frameworks(struct inquiry *inquiry, const char *key, const struct census *census,
                             bool active)
{
    struct buf *out = &inquiry->body;
    json_raw(out, key, "[");
    for (size_t i = 0; i < census->framework_count; i++) {
        const struct census_framework *framework = census->frameworks[i];
        const FrameworkInfo *info = framework->info;
        if (framework->is_active != active)
            continue;
        json_raw(out, NULL, "{");
        json_text(out, "id", info->id->value);
        json_text(out, "name", info->name);
        json_text(out, "user", info->user);
        json_number(out, "failover_timeout", info->failover_timeout);
        json_flag(out, "checkpoint", info->checkpoint);
        json_text(out, "hostname", text_or(info->hostname, ""));
        json_text(out, "principal", info->principal);
        old_json_roles(out, info);
        write_executors(inquiry, "executors", framework, true);
        write_executors(inquiry, "completed_executors", framework, false);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void write_resources(struct buf *out, const AgentInfo *info, const struct census *census)
{
    AUTO_RESOURCES struct resources total = resources_of_list(RESOURCES_OF(info, resources));
    AUTO_RESOURCES struct resources used = census_used(census);
    old_json_resources(out, "resources", &total);
    old_json_by_reservation(out, "", &total, old_json_resources);
    old_json_by_reservation(out, "_full", &total, old_json_full_resources);
    old_json_by_reservation(out, "_allocated", &used, old_json_resources);
    json_raw(out, "resource_providers", "[]");
}

static void write_state(struct inquiry *inquiry)
{
    const struct web_settings *settings = &inquiry->web->settings;
    const AgentInfo *info = settings->info;
    const char *ip = text_or(inquiry->node.ip, "127.0.0.1");
    struct buf *out = &inquiry->body;
    struct census census = census_take(inquiry);
    AUTO(destination_free) struct destination master = { 0 };
    struct error err;
    buf_putc(out, '{');
    old_json_version(out);
    json_number(out, "start_time", (double)inquiry->web->started.wall_ms / SECOND_MS);
    json_text(out, "id", text_or(inquiry->node.id, ""));
    json_text(out, "pid",
              arena_printf(&inquiry->arena, strchr(ip, ':') ? "slave(1)@[%s]:%d" : "slave(1)@%s:%d",
                           ip, info->port));
    json_text(out, "hostname", info->hostname);
    json_whole(out, "port", info->port);
    json_raw(out, "capabilities", CAPABILITIES);
    json_message(out, "domain", info->domain);
    write_resources(out, info, &census);
    old_json_attributes(out, info);
    if (destination_parse(&master, settings->master, &err) == 0)
        json_text(out, "master_hostname",
                  master.masters.count == 1 ? master.masters.items[0].host : NULL);
    flag_values_write_json(settings->flags, out);
    write_frameworks(inquiry, "frameworks", &census, true);
    write_frameworks(inquiry, "completed_frameworks", &census, false);
    buf_putc(out, '}');
}

void state_get(struct http_request *request)
{
    inquiry_submit(inquiry_create(request), DESK_REPORTS, write_state);
}

void state_get_flags(struct http_request *request)
{
    const struct web *web = request->context;
    AUTO_BUF struct buf body = { 0 };
    buf_putc(&body, '{');
    flag_values_write_json(web->settings.flags, &body);
    buf_putc(&body, '}');
    http_respond_json(request, &body);
}
