/* masterctl roles, weight, quota and teardown. */
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"

struct options {
    const char *guarantee;
    const char *limit;
    bool force;
};

#define OPTION(member) offsetof(struct options, member)

/* A limit may be 0, which a `struct resources` would drop. */
static void amounts_cell(struct table *table, struct resource_list list)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < list.count; i++) {
        AUTO_RESOURCES struct resources one = resources_of_message(list.items[i]);
        AUTO_FREE char *described =
            one.count ? resources_describe(&one) : xasprintf("0 %s", list.items[i]->name);
        buf_separate(&text, ", ");
        buf_puts(&text, described);
    }
    table_cell(table, "%s", buf_text(&text));
}

static void add_role(struct table *table, const void *view)
{
    const RoleView *role = view;
    table_cell(table, "%s", role->name);
    if (role->shares_as && !text_equal(role->shares_as, role->name))
        table_cell(table, "as %s", role->shares_as);
    else
        table_cell(table, "%g", role->weight);
    table_cell(table, "%.1f%%", role->share * 100);
    table_cell(table, "%u", role->frameworks);
    table_resources_cell(table, RESOURCES_OF(role, allocated));
    table_resources_cell(table, RESOURCES_OF(role, reserved));
    amounts_cell(table, RESOURCES_OF(role, guarantees));
    amounts_cell(table, RESOURCES_OF(role, limits));
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const RoleView *const *)a)->name, (*(const RoleView *const *)b)->name);
}

int command_roles(struct ctl *ctl)
{
    return listing_print(
        ctl,
        &(struct list_kind){
            .kind = LIST_REQUEST_KIND_ROLES,
            .field = "roles",
            .headings = "ROLE,WEIGHT,SHARE,FRAMEWORKS,USED OR OFFERED,RESERVED,GUARANTEE,LIMIT",
            .add_row = add_role,
            .order = by_name });
}

static int change(struct ctl *ctl, SetRolesSetting *setting, bool force)
{
    setting->role = ctl->flags.operands.items[0];
    return ctl_execute(ctl, FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &setting,
                                                              .n_settings = 1, SET(force, force))));
}

int command_weight(struct ctl *ctl)
{
    double weight;
    struct error err;
    ctl_parse(ctl, NULL, NULL, 2);
    if (parse_number(ctl->flags.operands.items[1], &weight, &err) < 0)
        ctl_usage_error(ctl, "the weight: %s", err.text);
    return change(ctl, MSG(SetRolesSetting, SET(weight, weight)), false);
}

static struct resource_list amounts_or_exit(struct ctl *ctl, const char *flag, const char *text)
{
    struct resource_list list = { 0 };
    struct error err;
    if (text && !text_equal(text, "none") &&
        resource_list_parse(&list, text, NULL, &ctl->flags.arena, &err) < 0)
        ctl_usage_error(ctl, "--%s: %s", flag, err.text);
    return list;
}

int command_quota_set(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "guarantee", FLAG_TEXT, OPTION(guarantee), NULL,
          "What is kept free for it, such as 'cpus:10;mem:64G'; or 'none'. By default unchanged." },
        { "limit", FLAG_TEXT, OPTION(limit), NULL, "What it may have at most, likewise." },
        { "force", FLAG_BOOL, OPTION(force), NULL,
          "Even a guarantee that the cluster cannot meet, or a limit below present use." },
        { 0 },
    };
    struct options options = { 0 };
    struct views roles = { 0 };
    ctl_parse(ctl, flags, &options, 1);
    if (!options.guarantee && !options.limit)
        ctl_usage_error(ctl, "quota set needs --guarantee or --limit");
    struct resource_list guarantees = amounts_or_exit(ctl, "guarantee", options.guarantee);
    struct resource_list limits = amounts_or_exit(ctl, "limit", options.limit);
    if (!listing_fetch_all(ctl, LIST_REQUEST_KIND_ROLES, "roles", true, &roles))
        return EXIT_FAILURE;
    for (size_t i = 0; i < roles.count; i++) {
        const RoleView *role = roles.items[i];
        if (!text_equal(role->name, ctl->flags.operands.items[0]))
            continue;
        guarantees = options.guarantee ? guarantees : RESOURCES_OF(role, guarantees);
        limits = options.limit ? limits : RESOURCES_OF(role, limits);
    }
    SetRolesQuota *quota = MSG(SetRolesQuota, LIST(guarantees, guarantees), LIST(limits, limits));
    return change(ctl, MSG(SetRolesSetting, .quota = quota), options.force);
}

int command_quota_clear(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    return change(ctl, MSG(SetRolesSetting, .quota = MSG(SetRolesQuota)), false);
}

int command_teardown(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    FrameworkName *name = MSG(FrameworkName, .framework_id = ctl->flags.operands.items[0]);
    return ctl_execute(ctl, FRAME(TEARDOWN, .teardown = name));
}
