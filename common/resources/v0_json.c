#include "common/resources/v0_json.h"

#include "common/base/text.h"
#include "common/base/version.h"
#include "common/model/mesos_rules.h"

/* Writes ranges or a set, over all reservations, with a space after each comma. */
static void write_items(struct buf *out, const struct resources *bag, size_t first)
{
    const struct resource_kind *kind = bag->items[first].kind;
    struct resource plain = resource_create(kind->name, NULL, kind->type);
    AUTO_RESOURCES struct resources sum = { 0 };
    AUTO_BUF struct buf tight = { 0 };
    AUTO_BUF struct buf spaced = { 0 };
    for (size_t i = first; i < bag->count; i++) {
        struct resource item = bag->items[i];
        bool is_alike = text_equal(item.kind->name, kind->name) && item.kind->type == kind->type;
        item.kind = plain.kind;
        if (is_alike)
            resources_add_one(&sum, &item);
    }
    resources_put(&sum, plain);
    resource_format_value(&sum.items[0], &tight);
    for (const char *c = tight.data; *c; c++) {
        buf_putc(&spaced, *c);
        if (*c == ',')
            buf_putc(&spaced, ' ');
    }
    json_text(out, kind->name, spaced.data);
}

void v0_json_resources(struct buf *out, const char *key, const struct resources *bag)
{
    static const char *const usual[] = { "cpus", "gpus", "mem", "disk" };
    json_raw(out, key, "{");
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        json_number(out, usual[i], (double)resources_amount(bag, usual[i]) / 1000);
    for (size_t i = 0; i < bag->count; i++) {
        const char *name = bag->items[i].kind->name;
        bool is_written =
            roles_include((struct role_names){ .items = usual, .count = COUNT_OF(usual) }, name);
        for (size_t j = 0; !is_written && j < i; j++)
            is_written = text_equal(bag->items[j].kind->name, name);
        if (is_written)
            continue;
        if (bag->items[i].kind->type == RESOURCE_SCALAR)
            json_number(out, name, (double)resources_amount(bag, name) / 1000);
        else
            write_items(out, bag, i);
    }
    buf_putc(out, '}');
}

void v0_json_full_resources(struct buf *out, const char *key, const struct resources *bag)
{
    AUTO_ARENA struct arena arena = { 0 };
    json_raw(out, key, "[");
    for (size_t i = 0; i < bag->count; i++) {
        Resource *both = resource_to_message(&bag->items[i], (struct resource_format){ 0 }, &arena);
        const Resource *refined = resource_to_message(&bag->items[i], REFINED, &arena);
        both->reservations = refined->reservations;
        both->n_reservations = refined->n_reservations;
        json_message(out, NULL, both);
    }
    buf_putc(out, ']');
}

/* `role` is NULL for the unreserved. */
static void write_reserved(struct buf *out, const char *key, const struct resources *bag,
                           const char *role, v0_json_bag_fn *write)
{
    AUTO_RESOURCES struct resources part = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        if (text_equal(bag->items[i].kind->role, role))
            resources_add_one(&part, &bag->items[i]);
    }
    write(out, key, &part);
}

void v0_json_by_reservation(struct buf *out, const char *suffix, const struct resources *bag,
                            v0_json_bag_fn *write)
{
    AUTO_FREE char *unreserved = xasprintf("unreserved_resources%s", suffix);
    write_reserved(out, unreserved, bag, NULL, write);
    json_raw(out, unreserved + strlen("un"), "{");
    for (size_t i = 0; i < bag->count; i++) {
        const char *role = bag->items[i].kind->role;
        bool is_written = false;
        for (size_t j = 0; !is_written && j < i; j++)
            is_written = text_equal(bag->items[j].kind->role, role);
        if (role && !is_written)
            write_reserved(out, role, bag, role, write);
    }
    buf_putc(out, '}');
}

void v0_json_attributes(struct buf *out, const AgentInfo *agent)
{
    json_raw(out, "attributes", "{");
    for (size_t i = 0; i < agent->n_attributes; i++) {
        const Attribute *attribute = agent->attributes[i];
        AUTO_BUF struct buf value = { 0 };
        attribute_format_value(attribute, &value);
        if (attribute->scalar)
            json_number(out, attribute->name, attribute->scalar->value);
        else
            json_text(out, attribute->name, buf_text(&value));
    }
    buf_putc(out, '}');
}

void v0_json_labels(struct buf *out, const Labels *labels)
{
    if (!labels)
        return;
    json_raw(out, "labels", "[");
    for (size_t i = 0; i < labels->n_labels; i++)
        json_message(out, NULL, labels->labels[i]);
    buf_putc(out, ']');
}

void v0_json_roles(struct buf *out, const FrameworkInfo *info)
{
    struct role_names roles = framework_roles(info);
    bool is_list = HAS_CAPABILITY(info, MULTI_ROLE);
    if (is_list)
        json_raw(out, "roles", "[");
    for (size_t i = 0; i < roles.count; i++)
        json_text(out, is_list ? NULL : "role", roles.items[i]);
    if (is_list)
        buf_putc(out, ']');
}

/* A build is the same whenever and by whomever it is made, so it has no date or user. */
VersionInfo *version_info(struct arena *arena)
{
    return ARENA_MSG(arena, VersionInfo, .version = MESOS_API_VERSION,
                     .build_date = "1970-01-01 00:00:00", SET(build_time, 0), .build_user = "",
                     .git_tag = MEZZO_SOFTWARE);
}

void v0_json_version(struct buf *out)
{
    AUTO_ARENA struct arena arena = { 0 };
    const VersionInfo *info = version_info(&arena);
    json_text(out, "version", info->version);
    json_text(out, "mezzo_version", MEZZO_VERSION);
    json_text(out, "build_date", info->build_date);
    json_number(out, "build_time", info->build_time);
    json_text(out, "build_user", info->build_user);
}

static void write_status(struct buf *out, const TaskStatus *status)
{
    json_raw(out, NULL, "{");
    json_text(out, "state", task_state_name(status->state));
    json_number(out, "timestamp", status->timestamp);
    v0_json_labels(out, status->labels);
    json_message(out, "container_status", status->container_status);
    if (status->has_healthy)
        json_bool(out, "healthy", status->healthy);
    buf_putc(out, '}');
}

void v0_json_task(struct buf *out, const Task *task, const struct resources *resources,
                  const char *role)
{
    json_raw(out, NULL, "{");
    json_text(out, "id", task->task_id->value);
    json_text(out, "name", task->name);
    json_text(out, "framework_id", task->framework_id->value);
    json_text(out, "executor_id", task->executor_id ? task->executor_id->value : "");
    json_text(out, "slave_id", task->agent_id->value);
    json_text(out, "state", task_state_name(task->state));
    v0_json_resources(out, "resources", resources);
    json_text(out, "role", role);
    json_raw(out, "statuses", "[");
    for (size_t i = 0; i < task->n_statuses; i++)
        write_status(out, task->statuses[i]);
    buf_putc(out, ']');
    if (task->n_limits)
        json_raw(out, "limits", "{");
    for (size_t i = 0; i < task->n_limits; i++)
        json_number(out, text_or(task->limits[i]->key, ""),
                    task->limits[i]->value ? task->limits[i]->value->value : 0);
    if (task->n_limits)
        buf_putc(out, '}');
    json_text(out, "user", task->user);
    v0_json_labels(out, task->labels);
    json_message(out, "discovery", task->discovery);
    json_message(out, "container", task->container);
    json_message(out, "health_check", task->health_check);
    buf_putc(out, '}');
}

void v0_json_executor(struct buf *out, const ExecutorInfo *executor, const char *agent_id,
                      const struct resources *resources, const char *role)
{
    json_raw(out, NULL, "{");
    json_text(out, "executor_id", executor->executor_id->value);
    json_text(out, "name", text_or(executor->name, ""));
    json_text(out, "framework_id", executor->framework_id->value);
    json_text(out, "slave_id", agent_id);
    json_raw(out, "command", "{");
    json_text(out, "value", executor->command ? executor->command->value : NULL);
    json_raw(out, "argv", "[]");
    json_raw(out, "uris", "[]}");
    v0_json_resources(out, "resources", resources);
    json_text(out, "role", role);
    buf_putc(out, '}');
}
