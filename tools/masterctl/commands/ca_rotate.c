/* masterctl ca rotate: takes one step in replacing the cluster's CA, and shows what is left to
 * do. */
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/print.h"

struct options {
    bool force;
    bool json;
};

static void print_section(const char *heading, const char *const *lines, size_t count)
{
    if (count)
        print_line("%s", heading);
    for (size_t i = 0; i < count; i++)
        print_line("  %s", lines[i]);
}

static void print_rotation(const Rotation *rotation)
{
    bool is_over = strcmp(rotation->state, "finished") == 0;
    print_line("Rotation: %s", rotation->state);
    print_section(is_over ? "Agents that are locked out:" : "Agents that `finish` would lock out:",
                  (const char *const *)rotation->agents, rotation->n_agents);
    print_section(is_over ? "Users that are locked out:" : "Users that `finish` would lock out:",
                  (const char *const *)rotation->users, rotation->n_users);
    print_section("Frameworks that are connected with a certificate of the old CA:",
                  (const char *const *)rotation->frameworks, rotation->n_frameworks);
    print_section("Still to do:", (const char *const *)rotation->to_do, rotation->n_to_do);
}

static RotateCaStep step_named(const struct ctl *ctl, const char *name)
{
    static const char *const names[] = { [ROTATE_CA_STEP_BEGIN] = "begin",
                                         [ROTATE_CA_STEP_SWITCH] = "switch",
                                         [ROTATE_CA_STEP_FINISH] = "finish" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(names[i], name))
            return (RotateCaStep)i;
    }
    ctl_usage_error(ctl, "expected begin, switch, finish or status, not '%s'", name);
}

int command_ca_rotate(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "force", FLAG_BOOL, offsetof(struct options, force), NULL,
          "finish: even if that locks anyone out. begin: replace a new CA that the leader lacks." },
        { "json", FLAG_BOOL, offsetof(struct options, json), NULL, "Print one JSON object." },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    const char *name = ctl->flags.operands.items[0];
    const Frame *request =
        text_equal(name, "status")
            ? FRAME(READ_ROTATION, .read_rotation = MSG(Empty))
            : FRAME(ROTATE_CA, .rotate_ca = MSG(RotateCa, .step = step_named(ctl, name),
                                                SET(force, options.force)));
    const Frame *answer = ctl_ask(ctl, request, FRAME_BODY_ROTATION);
    if (!answer)
        return EXIT_FAILURE;
    if (options.json)
        print_json_object(answer->rotation);
    else
        print_rotation(answer->rotation);
    return EXIT_SUCCESS;
}
