/* The size of a task as flags, and `masterctl why`. */
#include <inttypes.h>

#include "tools/masterctl/ctl.h"

#define SHAPE(member) offsetof(struct shape, member)

const struct flag shape_flags[] = {
    { "cpus", FLAG_NUMBER, SHAPE(cpus), "1", "Processors for each task. Fractions are fine." },
    { "mem", FLAG_MEGABYTES, SHAPE(mem), "128M", "Memory for each task." },
    { "disk", FLAG_MEGABYTES, SHAPE(disk), "0", "Disk space for each task." },
    { "gpus", FLAG_INTEGER, SHAPE(gpus), "0", "GPUs for each task." },
    { "ports", FLAG_INTEGER, SHAPE(ports), "0",
      "Ports for each task, which finds them in PORT0, PORT1 and so on." },
    { "resources", FLAG_TEXT, SHAPE(other), NULL,
      "Amounts of other resources, such as 'licences:1;fpgas:2'." },
    { "role", FLAG_TEXT, SHAPE(role), "*", "The role to run in." },
    { 0 },
};

static int add_other(struct resources *size, const char *text, struct error *err)
{
    AUTO_RESOURCES struct resources other = { 0 };
    if (resources_parse(&other, text, err) < 0)
        return error_wrap(err, "--resources");
    for (size_t i = 0; i < other.count; i++) {
        const struct resource_kind *kind = other.items[i].kind;
        for (const struct flag *flag = shape_flags; flag->type != FLAG_TEXT; flag++) {
            if (text_equal(flag->name, kind->name))
                return error_set(err, "--resources: ask for %s with --%s", kind->name, kind->name);
        }
        if (kind->type != RESOURCE_SCALAR || kind->role)
            return error_set(err, "--resources: give just an amount, as in '%s:1'", kind->name);
    }
    resources_add(size, &other);
    return 0;
}

struct resources shape_resources(const struct ctl *ctl, const struct shape *shape)
{
    AUTO_FREE char *text =
        xasprintf("cpus:%.17g;mem:%.3f;disk:%.3f;gpus:%" PRId64 ";ports:%" PRId64, shape->cpus,
                  (double)shape->mem / MIB, (double)shape->disk / MIB, shape->gpus, shape->ports);
    struct resources size = { 0 };
    struct error err;
    int result = resources_parse(&size, text, &err) < 0 ||
                         add_other(&size, text_or(shape->other, ""), &err) < 0
                     ? -1
                     : check_role(shape->role, &err);
    if (result == 0 && size.count)
        return size;
    resources_free(&size);
    ctl_usage_error(ctl, "%s", result < 0 ? err.text : "a task must ask for some resource");
}

Frame *shape_question(const struct resources *size, const char *role, struct arena *arena)
{
    struct resource_list list =
        resources_to_list(size, (struct resource_format){ .refined = true }, arena);
    return ARENA_MSG(arena, Frame, .body_case = FRAME_BODY_EXPLAIN,
                     .explain = ARENA_MSG(arena, Explain, LIST(resources, list), .role = role));
}

int command_why(struct ctl *ctl)
{
    struct shape shape = { 0 };
    ctl_parse(ctl, shape_flags, &shape, 0);
    AUTO_RESOURCES struct resources size = shape_resources(ctl, &shape);
    const Frame *answer =
        ctl_ask(ctl, shape_question(&size, shape.role, &ctl->flags.arena), FRAME_BODY_EXPLANATION);
    if (!answer)
        return EXIT_FAILURE;
    AUTO_BUF struct buf line = { 0 };
    text_escape(&line, answer->explanation->message, strlen(answer->explanation->message));
    puts(buf_text(&line));
    return EXIT_SUCCESS;
}
