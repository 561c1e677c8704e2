/* Gathers settings from each source, strongest first. A flag takes its value from the first source
 * that names it. */
#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/flags/internal.h"

static const char FILE_PREFIX[] = "file://";

static const struct flag own_flags[] = {
    { "config", FLAG_PATH, offsetof(struct flag_set, config) },
    { "config_dir", FLAG_PATH, offsetof(struct flag_set, config_dir) },
    { 0 },
};

static void add_slots(struct flag_set *set, const struct flag_group *group)
{
    for (const struct flag *flag = group->flags; flag && flag->name; flag++)
        ARENA_APPEND(&set->arena, set->slots, set->slot_count,
                     ((struct flag_slot){ .name = flag->name, .flag = flag, .group = group }));
}

const char *flags_normal_name(struct flag_set *set, const char *name, size_t length)
{
    char *normal = arena_printf(&set->arena, "%.*s", (int)length, name);
    for (char *c = normal; *c; c++)
        *c = (char)(*c == '-' ? '_' : tolower((unsigned char)*c));
    return normal;
}

struct flag_slot *flags_find(const struct flag_set *set, const char *name)
{
    for (size_t i = 0; i < set->slot_count; i++) {
        struct flag_slot *slot = &set->slots[i];
        if (text_equal(slot->name, name) || (slot->flag && text_equal(slot->flag->alias, name)))
            return slot;
    }
    return NULL;
}

/* ---- One setting, from any source */

static int report_unknown(const struct flag_set *set, const char *name, struct error *err)
{
    /* What follows a space may be the value, and that may be a secret. */
    AUTO_FREE char *shown = xstrndup(name, strcspn(name, " \t\n:"));
    struct suggestion suggestion = { .typed = shown };
    if (flags_find(set, shown))
        return error_set(err, "expected '=' after --%s", shown);
    for (size_t i = 0; i < set->slot_count; i++)
        suggestion_consider(&suggestion, set->slots[i].name);
    if (suggestion.best)
        return error_set(err, "unknown flag --%s; did you mean --%s?", shown, suggestion.best);
    return error_set(err, "unknown flag --%s; --help lists them", shown);
}

static bool may_stand_alone(const struct flag_slot *slot)
{
    return !slot->flag || slot->flag->type == FLAG_BOOL;
}

static struct flag_slot *find_negated(const struct flag_set *set, const char *name)
{
    struct flag_slot *slot = text_starts_with(name, "no_") ? flags_find(set, name + 3) : NULL;
    return slot && may_stand_alone(slot) ? slot : NULL;
}

/* Follows file://, and notes that in `origin`. */
static int assign(struct flag_set *set, const struct flag_slot *slot, const char *value,
                  struct flag_origin *origin, struct error *err)
{
    const struct flag *flag = slot->flag;
    const char *path = NULL;
    if (text_starts_with(value, FILE_PREFIX))
        path = value + strlen(FILE_PREFIX);
    else if (flag->is_json && *value == '/')
        path = value;
    if (path && flag->type == FLAG_PATH)
        value = path;
    else if (path && flag->type != FLAG_LIST)
        value = flag_read_value(path, origin, &set->arena, err);
    if (!value || flag_assign(flag, slot->group->target, value, &set->arena, err) < 0)
        return error_wrap(err, "--%s", flag->name);
    if (path && !*value)
        flags_warn(set, "file is empty flag=--%s path=%s effect=the flag has its default",
                   flag->name, path);
    return 0;
}

static int check_source(const struct flag_slot *slot, enum flag_source source, struct error *err)
{
    bool is_in_files = source == FROM_FILE || source == FROM_DIRECTORY;
    if (is_in_files && slot->flag &&
        (slot->group->command_line_only || slot->flag == &own_flags[0]))
        return error_set(err, "--%s can be given only on the command line", slot->name);
    if (slot->origin.source == source && slot->flag && slot->flag->type != FLAG_LIST)
        return error_set(err, "--%s is given twice", slot->name);
    return 0;
}

static int set_value(struct flag_set *set, const char *name, const char *value,
                     struct flag_origin *origin, struct error *err)
{
    struct flag_slot *negated = find_negated(set, name);
    struct flag_slot *slot = negated ? negated : flags_find(set, name);
    if (!slot)
        return report_unknown(set, name, err);
    if (negated && value)
        return error_set(err, "--no-%s takes no value", slot->name);
    if (!value && !may_stand_alone(slot))
        return error_set(err, "--%s needs a value", slot->name);
    if (check_source(slot, origin->source, err) < 0)
        return -1;
    if (slot->origin.source && slot->origin.source != origin->source)
        return 0;
    if (!value)
        value = negated ? "false" : "true";
    int result = slot->flag ? assign(set, slot, value, origin, err)
                            : flags_report_unsupported(set, slot, value, err);
    slot->origin = *origin;
    return result;
}

int flags_set_value(struct flag_set *set, const char *name, const char *value,
                    struct flag_origin origin, struct error *err)
{
    return set_value(set, name, value, &origin, err) < 0 ? flag_origin_locate(&origin, err) : 0;
}

/* ---- The command line */

/* Returns how many words it used. `next` is the following word, or NULL. */
static int read_option(struct flag_set *set, const char *word, const char *next, struct error *err)
{
    bool is_long = word[1] == '-';
    const char *start = word + (is_long ? strlen("--") : strlen("-"));
    size_t length = is_long ? strcspn(start, "=") : 1;
    const char *name = flags_normal_name(set, start, length);
    const char *value = NULL;
    if (start[length] == '=')
        value = start + length + 1;
    else if (start[length])
        value = start + length;
    const struct flag_slot *slot = flags_find(set, name);
    if (!is_long && !slot)
        return error_set(err,
                         "unknown option %.*s; flags begin with two dashes, and --help lists them",
                         (int)strcspn(word, "= "), word);

    bool takes_next =
        !value && slot && (slot->flag ? slot->flag->type != FLAG_BOOL : next && *next != '-');
    if (takes_next && (!next || text_starts_with(next, "--")))
        return error_set(err, "%s needs a value", word);
    struct flag_origin origin = { .source = FROM_COMMAND_LINE };
    if (flags_set_value(set, name, takes_next ? next : value, origin, err) < 0)
        return -1;
    return takes_next ? 2 : 1;
}

static enum flags_result read_command_line(struct flag_set *set, size_t argc,
                                           const char *const *argv, struct error *err)
{
    bool options_ended = false;
    for (size_t at = 0; at < argc; at++) {
        const char *word = argv[at];
        if (options_ended || word[0] != '-' || !word[1]) {
            ARENA_APPEND(&set->arena, set->operands.items, set->operands.count, word);
            options_ended |= set->stop_at_operand;
        } else if (text_equal(word, "--")) {
            options_ended = true;
        } else if (text_equal(word, "--help") || text_equal(word, "-h")) {
            return FLAGS_WANT_HELP;
        } else if (text_equal(word, "--version")) {
            return FLAGS_WANT_VERSION;
        } else {
            int used = read_option(set, word, at + 1 < argc ? argv[at + 1] : NULL, err);
            if (used < 0)
                return FLAGS_FAILED;
            at += (size_t)used - 1;
        }
    }
    return FLAGS_PARSED;
}

/* ---- The environment, the defaults, and the order of the sources */

/* Returns the name of the variable that is set, or NULL. As in Mesos, what follows the prefix may
 * be in any case; its packages' templates have MESOS_work_dir. Capitals come first. */
static const char *find_variable(const char *prefix, const char *name, struct arena *arena)
{
    AUTO_FREE char *capitals = xasprintf("%s%s=", prefix, name);
    size_t length = strlen(capitals);
    const char *found = NULL;
    for (char *c = capitals; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    for (char **entry = environ; entry && *entry; entry++) {
        if (text_starts_with(*entry, prefix) && strncasecmp(*entry, capitals, length) == 0 &&
            (*entry)[length] && (!found || text_starts_with(*entry, capitals)))
            found = *entry;
    }
    return found ? arena_printf(arena, "%.*s", (int)length - 1, found) : NULL;
}

static int read_variable(struct flag_set *set, const struct flag_slot *slot, struct error *err)
{
    const char *alias = slot->flag ? slot->flag->alias : NULL;
    const char *old_name = alias && alias[1] ? alias : slot->name;
    const char *const spellings[][2] = {
        { "MEZZO_", slot->name },
        { "MEZZO_", old_name },
        { "MESOS_", slot->name },
        { "MESOS_", old_name },
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const char *variable = find_variable(spellings[i][0], spellings[i][1], &set->arena);
        const char *value = variable ? getenv(variable) : NULL;
        if (!value)
            continue;
        const char *place = arena_printf(&set->arena, "the environment variable %s", variable);
        struct flag_origin origin = { .source = FROM_ENVIRONMENT, .place = place };
        return flags_set_value(set, slot->name, value, origin, err);
    }
    return 0;
}

static int read_environment(struct flag_set *set, struct error *err)
{
    for (size_t i = 0; i < set->slot_count; i++) {
        const struct flag_slot *slot = &set->slots[i];
        if ((slot->unsupported || !slot->group->command_line_only) &&
            read_variable(set, slot, err) < 0)
            return -1;
    }
    return flags_report_unsupported_variables(set, err);
}

static int apply_fallbacks(struct flag_set *set, struct error *err)
{
    for (size_t i = 0; i < set->slot_count; i++) {
        const struct flag *flag = set->slots[i].flag;
        if (set->slots[i].origin.source || !flag || !flag->fallback)
            continue;
        struct flag_origin origin = { .source = FROM_DEFAULTS };
        if (flags_set_value(set, flag->name, flag->fallback, origin, err) < 0)
            return -1;
    }
    return 0;
}

enum flags_result flags_parse(struct flag_set *set, size_t argc, const char *const *argv,
                              struct error *err)
{
    set->slots = NULL;
    set->slot_count = 0;
    for (size_t i = 0; i < COUNT_OF(set->groups); i++)
        add_slots(set, &set->groups[i]);
    if (set->config_file)
        add_slots(set,
                  arena_copy(&set->arena, &(struct flag_group){ .flags = own_flags, .target = set },
                             sizeof(struct flag_group)));
    for (size_t i = 0; i < COUNT_OF(set->unsupported); i++)
        flags_add_unsupported_slots(set, set->unsupported[i]);

    enum flags_result result = read_command_line(set, argc, argv, err);
    if (result != FLAGS_PARSED)
        return result;
    if (read_environment(set, err) < 0 || flags_read_file(set, err) < 0 ||
        flags_read_directory(set, err) < 0 || apply_fallbacks(set, err) < 0)
        return FLAGS_FAILED;
    return FLAGS_PARSED;
}

void flags_parse_or_exit(struct flag_set *set, size_t argc, const char *const *argv)
{
    struct error err;
    switch (flags_parse(set, argc, argv, &err)) {
    case FLAGS_PARSED:
        return;
    case FLAGS_WANT_HELP:
        flags_print_help(set, stdout);
        exit(EXIT_SUCCESS);
    case FLAGS_WANT_VERSION:
        puts(MEZZO_SOFTWARE);
        exit(EXIT_SUCCESS);
    case FLAGS_FAILED:
        say("%s", err.text);
        exit(EXIT_USAGE);
    }
}

void flags_warn(struct flag_set *set, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    ARENA_APPEND(&set->arena, set->warnings.items, set->warnings.count,
                 arena_strdup(&set->arena, text));
}

void flags_free(struct flag_set *set)
{
    arena_free(&set->arena);
}
