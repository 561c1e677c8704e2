#include <inttypes.h>

#include "tools/masterctl/lib/task_size.h"

#define TASK_SIZE(member) offsetof(struct task_size, member)

const struct flag task_size_flags[] = {
    { "cpus", FLAG_NUMBER, TASK_SIZE(cpus), "1", "Processors for each task. Fractions are fine." },
    { "mem", FLAG_MEGABYTES, TASK_SIZE(mem), "128M", "Memory for each task." },
    { "disk", FLAG_MEGABYTES, TASK_SIZE(disk), "0", "Disk space for each task." },
    { "gpus", FLAG_INTEGER, TASK_SIZE(gpus), "0", "GPUs for each task." },
    { "ports", FLAG_INTEGER, TASK_SIZE(ports), "0",
      "Ports for each task, which finds them in PORT0, PORT1 and so on." },
    { "resources", FLAG_TEXT, TASK_SIZE(other), NULL,
      "Amounts of other resources, such as 'licences:1;fpgas:2'." },
    { "role", FLAG_TEXT, TASK_SIZE(role), "*", "The role to run in." },
    { "constraint", FLAG_LIST, TASK_SIZE(constraints), NULL,
      "Only on agents whose attribute or hostname is so: NAME=TEXT, NAME!=TEXT, "
      "NAME~REGEX, NAME!~REGEX, NAME or !NAME. May be repeated." },
    { 0 },
};

static int add_other(struct resources *size, const char *text, struct error *err)
{
    AUTO_RESOURCES struct resources other = { 0 };
    if (resources_parse(&other, text, err) < 0)
        return error_wrap(err, "--resources");
    for (size_t i = 0; i < other.count; i++) {
        const struct resource_kind *kind = other.items[i].kind;
        for (const struct flag *flag = task_size_flags; flag->type != FLAG_TEXT; flag++) {
            if (text_equal(flag->name, kind->name))
                return error_set(err, "--resources: ask for %s with --%s", kind->name, kind->name);
        }
        if (kind->type != RESOURCE_SCALAR || kind->role)
            return error_set(err, "--resources: give just an amount, as in '%s:1'", kind->name);
    }
    resources_add(size, &other);
    return 0;
}

struct resources task_size_resources(const struct ctl *ctl, const struct task_size *task_size)
{
    AUTO_FREE char *text =
        xasprintf("cpus:%.17g;mem:%.3f;disk:%.3f;gpus:%" PRId64 ";ports:%" PRId64, task_size->cpus,
                  (double)task_size->mem / MIB, (double)task_size->disk / MIB, task_size->gpus,
                  task_size->ports);
    struct resources size = { 0 };
    struct error err;
    bool is_valid = resources_parse(&size, text, &err) >= 0 &&
                    add_other(&size, text_or(task_size->other, ""), &err) >= 0 &&
                    check_role(task_size->role, &err) == 0;
    if (is_valid && size.count)
        return size;
    resources_free(&size);
    ctl_usage_error(ctl, "%s", is_valid ? "a task must ask for some resource" : err.text);
}

#define SELECTOR(name) SCHEDULER_ATTRIBUTE_CONSTRAINT_SELECTOR_##name
#define PREDICATE(arena, kind, member, type, ...)                                          \
    ARENA_MSG(arena, SchedulerAttributeConstraintPredicate,                                \
              .predicate_case = SCHEDULER_ATTRIBUTE_CONSTRAINT_PREDICATE_PREDICATE_##kind, \
              .member =                                                                    \
                  ARENA_MSG(arena, SchedulerAttributeConstraintPredicate##type, __VA_ARGS__))

static SchedulerAttributeConstraintSelector *selector_for(const char *name, struct arena *arena)
{
    static const char *const built_in[] = { [SELECTOR(PSEUDOATTRIBUTE_TYPE_HOSTNAME)] = "hostname",
                                            [SELECTOR(PSEUDOATTRIBUTE_TYPE_REGION)] = "@region",
                                            [SELECTOR(PSEUDOATTRIBUTE_TYPE_ZONE)] = "@zone" };
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        if (text_equal(name, built_in[i]))
            return ARENA_MSG(arena, SchedulerAttributeConstraintSelector,
                             .selector_case = SELECTOR(SELECTOR_PSEUDOATTRIBUTE_TYPE),
                             .pseudoattribute_type =
                                 (SchedulerAttributeConstraintSelectorPseudoattributeType)i);
    }
    return ARENA_MSG(arena, SchedulerAttributeConstraintSelector,
                     .selector_case = SELECTOR(SELECTOR_ATTRIBUTE_NAME), .attribute_name = name);
}

/* `test` is what follows the name and any '!'. */
static SchedulerAttributeConstraintPredicate *predicate_for(const char *test, bool is_negated,
                                                            struct arena *arena)
{
    if (*test == '=')
        return is_negated
                   ? PREDICATE(arena, TEXT_NOT_EQUALS, text_not_equals, TextNotEquals,
                               .value = test + 1)
                   : PREDICATE(arena, TEXT_EQUALS, text_equals, TextEquals, .value = test + 1);
    if (*test == '~')
        return is_negated
                   ? PREDICATE(arena, TEXT_NOT_MATCHES, text_not_matches, TextNotMatches,
                               .regex = test + 1)
                   : PREDICATE(arena, TEXT_MATCHES, text_matches, TextMatches, .regex = test + 1);
    return is_negated ? PREDICATE(arena, NOT_EXISTS, not_exists, NotExists)
                      : PREDICATE(arena, EXISTS, exists, Exists);
}

static SchedulerAttributeConstraint *parse_constraint(struct ctl *ctl, const char *text)
{
    struct arena *arena = &ctl->flags.arena;
    bool must_lack = *text == '!';
    const char *start = must_lack ? text + 1 : text;
    char *name = arena_strdup(arena, start);
    size_t length = strcspn(name, "=~!:<> ");
    bool is_negated = name[length] == '!';
    const char *test = start + length + (is_negated ? 1 : 0);
    if (!length || !text_is_valid(text, strlen(text)) ||
        (name[length] &&
         (must_lack || !*test || !strchr("=~", *test) || !test[1] || test[1] == '=')))
        ctl_usage_error(ctl,
                        "--constraint: '%s' is not NAME=TEXT, NAME!=TEXT, NAME~REGEX, NAME!~REGEX, "
                        "NAME or !NAME",
                        text);
    name[length] = '\0';
    return ARENA_MSG(arena, SchedulerAttributeConstraint, .selector = selector_for(name, arena),
                     .predicate = predicate_for(test, must_lack || is_negated, arena));
}

SchedulerOfferConstraintsRoleConstraints *task_size_constraints(struct ctl *ctl,
                                                                const struct task_size *task_size)
{
    struct arena *arena = &ctl->flags.arena;
    SchedulerOfferConstraintsRoleConstraints *any =
        ARENA_MSG(arena, SchedulerOfferConstraintsRoleConstraints);
    PB_APPEND(arena, any, groups, ARENA_MSG(arena, SchedulerOfferConstraintsRoleConstraintsGroup));
    for (size_t i = 0; i < task_size->constraints.count; i++)
        PB_APPEND(arena, any->groups[0], attribute_constraints,
                  parse_constraint(ctl, task_size->constraints.items[i]));
    return task_size->constraints.count ? any : NULL;
}
