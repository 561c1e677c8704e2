/* masterctl why: asks the master what a framework, or a task of some size, is waiting for. */
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/print.h"
#include "tools/masterctl/lib/table.h"
#include "tools/masterctl/lib/task_size.h"

static bool names_a_size(const struct ctl *ctl)
{
    for (size_t i = 0; i < ctl->words.count; i++) {
        const char *word = ctl->words.items[i];
        for (const struct flag *flag = task_size_flags; *word == '-' && flag->name; flag++) {
            if (text_starts_with(word + strspn(word, "-"), flag->name))
                return true;
        }
    }
    return false;
}

static Explain *make_request(struct ctl *ctl, const struct task_size *task_size)
{
    struct arena *arena = &ctl->flags.arena;
    if (ctl->flags.operands.count && names_a_size(ctl))
        ctl_usage_error(ctl, "ask about a framework or about a size, not both");
    if (ctl->flags.operands.count)
        return ARENA_MSG(arena, Explain, .framework_id = ctl->flags.operands.items[0]);
    SchedulerOfferConstraintsRoleConstraints *constraints = task_size_constraints(ctl, task_size);
    AUTO_RESOURCES struct resources size = task_size_resources(ctl, task_size);
    struct resource_list list = resources_to_list(&size, REFINED, arena);
    return ARENA_MSG(arena, Explain, LIST(resources, list), .role = task_size->role,
                     .constraints = constraints);
}

static void print_remedies(const Explanation *explanation)
{
    struct table table = { 0 };
    if (!explanation->n_causes || (explanation->n_causes == 1 && !explanation->causes[0]->remedy))
        return;
    putchar('\n');
    table_start(&table, "WANTED,AGENTS,CAUSE,SUCH AS,WHAT WOULD HELP");
    for (size_t i = 0; i < explanation->n_causes; i++) {
        const CauseView *cause = explanation->causes[i];
        table_cell(&table, "%s", cause->wanted);
        table_cell(&table, "%u", cause->agents);
        table_cell(&table, "%s", cause->cause);
        table_cell(&table, "%s", cause->example_hostname);
        table_cell(&table, "%s", text_or(cause->remedy, ""));
    }
    table_finish(&table);
}

int command_why(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "json", FLAG_BOOL, 0, NULL, "Print one JSON array, with an object for each cause." },
        { 0 },
    };
    struct task_size task_size = { 0 };
    bool json = false;
    ctl->flags.groups[0] = (struct flag_group){ .flags = task_size_flags,
                                                .target = &task_size,
                                                .command_line_only = true };
    ctl_parse(ctl, flags, &json, 0);
    const Frame *answer = ctl_ask(ctl, FRAME(EXPLAIN, .explain = make_request(ctl, &task_size)),
                                  FRAME_BODY_EXPLANATION);
    if (!answer)
        return EXIT_FAILURE;
    const Explanation *explanation = answer->explanation;
    if (json) {
        print_json(&(struct views){ .items = BORROW(explanation->causes),
                                    .count = explanation->n_causes });
        return EXIT_SUCCESS;
    }
    print_line("%s", explanation->message);
    print_remedies(explanation);
    return EXIT_SUCCESS;
}
