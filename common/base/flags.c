/* Gathers settings from each source, strongest first. A flag takes its value from the first source
 * that names it. */
#include "common/base/flags.h"

#include <ctype.h>
#include <errno.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"

enum source { FROM_NOWHERE, FROM_COMMAND_LINE, FROM_ENVIRONMENT, FROM_FILE };

struct slot {
    const struct flag *flag;
    const struct flag_group *group;
    enum source source;
};

struct parser {
    struct flag_set *set;
    struct slot *slots;
    size_t count;
    const char *config;
    struct error *err;
};

static const struct flag config_flag[] = {
    { .name = "config", .type = FLAG_PATH, .offset = offsetof(struct parser, config) },
    { 0 },
};

static void add_slots(struct parser *parser, const struct flag_group *group)
{
    for (const struct flag *flag = group->flags; flag && flag->name; flag++)
        ARENA_APPEND(&parser->set->arena, parser->slots, parser->count,
                     ((struct slot){ flag, group, FROM_NOWHERE }));
}

static char *normal_name(struct parser *parser, const char *name, size_t length)
{
    char *normal = arena_printf(&parser->set->arena, "%.*s", (int)length, name);
    for (char *c = normal; *c; c++)
        *c = (char)(*c == '-' ? '_' : tolower((unsigned char)*c));
    return normal;
}

static struct slot *find_slot(const struct parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->count; i++) {
        const struct flag *flag = parser->slots[i].flag;
        if (text_equal(flag->name, name) || text_equal(flag->alias, name))
            return &parser->slots[i];
    }
    return NULL;
}

static bool is_listed(const char *const *names, const char *name)
{
    while (names && *names && !text_equal(*names, name))
        names++;
    return names && *names;
}

static bool is_foreign(const struct parser *parser, const char *name)
{
    return is_listed(parser->set->foreign.ignored, name) ||
           is_listed(parser->set->foreign.unsafe, name);
}

static int report_unknown(const struct parser *parser, const char *name)
{
    struct suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < parser->count; i++)
        suggestion_consider(&suggestion, parser->slots[i].flag->name);
    if (suggestion.best)
        return error_set(parser->err, "unknown flag --%s; did you mean --%s?", name,
                         suggestion.best);
    return error_set(parser->err, "unknown flag --%s; --help lists them", name);
}

static int set_foreign(const struct parser *parser, const char *name, const char *value)
{
    bool enabled = *value != '\0';
    struct error ignored;
    flag_parse_bool(value, &enabled, &ignored);
    if (enabled && is_listed(parser->set->foreign.unsafe, name))
        return error_set(parser->err,
                         "--%s is a Mesos flag whose promise Mezzo would not keep; remove it, and "
                         "see the manual page for what Mezzo does instead",
                         name);
    log_warn("Mesos flag ignored flag=--%s reason=it has no effect in Mezzo", name);
    return 0;
}

static int set_flag(struct parser *parser, const char *name, const char *value, enum source source)
{
    struct slot *slot = find_slot(parser, name);
    if (!slot)
        return is_foreign(parser, name) ? set_foreign(parser, name, value)
                                        : report_unknown(parser, name);
    if (slot->source == source && slot->flag->type != FLAG_LIST)
        return error_set(parser->err, "--%s is given twice", slot->flag->name);
    if (slot->source && slot->source != source)
        return 0;
    slot->source = source;
    if (flag_assign(slot->flag, slot->group->target, value, &parser->set->arena, parser->err) < 0)
        return error_wrap(parser->err, "--%s", slot->flag->name);
    return 0;
}

static bool is_negation(const struct parser *parser, const char *name)
{
    if (!text_starts_with(name, "no_"))
        return false;
    const struct slot *slot = find_slot(parser, name + 3);
    return slot ? slot->flag->type == FLAG_BOOL : is_foreign(parser, name + 3);
}

/* Returns how many words it used. `next` is the following word, or NULL. */
static int read_option(struct parser *parser, const char *word, const char *next)
{
    bool is_long = word[1] == '-';
    const char *start = word + 1 + is_long;
    size_t length = is_long ? strcspn(start, "=") : 1;
    const char *name = normal_name(parser, start, length);
    const char *value = start[length] ? start + length + (start[length] == '=') : NULL;
    const struct slot *slot = find_slot(parser, name);
    if (!is_long && !slot)
        return error_set(parser->err,
                         "unknown option %s; flags begin with two dashes, and --help lists them",
                         word);

    int used = 1;
    if (is_negation(parser, name)) {
        if (value)
            return error_set(parser->err, "--no-%s takes no value", name + 3);
        name += 3;
        value = "false";
    } else if (!value && (slot ? slot->flag->type != FLAG_BOOL : next && *next != '-')) {
        if (!next || text_starts_with(next, "--"))
            return error_set(parser->err, "%s needs a value", word);
        value = next;
        used = 2;
    }
    return set_flag(parser, name, value ? value : "true", FROM_COMMAND_LINE) < 0 ? -1 : used;
}

static enum flags_result read_command_line(struct parser *parser, size_t argc,
                                           const char *const *argv)
{
    struct flag_set *set = parser->set;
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
            int used = read_option(parser, word, at + 1 < argc ? argv[at + 1] : NULL);
            if (used < 0)
                return FLAGS_FAILED;
            at += (size_t)used - 1;
        }
    }
    return FLAGS_PARSED;
}

static int read_variable(struct parser *parser, const char *name, const char *alias)
{
    const char *old_name = alias && alias[1] ? alias : name;
    const char *const spellings[][2] = {
        { "MEZZO_", name },
        { "MEZZO_", old_name },
        { "MESOS_", name },
        { "MESOS_", old_name },
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        AUTO_FREE char *variable = xasprintf("%s%s", spellings[i][0], spellings[i][1]);
        for (char *c = variable; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        const char *value = getenv(variable);
        if (!text_is_set(value))
            continue;
        if (set_flag(parser, name, value, FROM_ENVIRONMENT) < 0)
            return error_wrap(parser->err, "the environment variable %s", variable);
        break;
    }
    return 0;
}

static int read_environment(struct parser *parser)
{
    for (size_t i = 0; i < parser->count; i++) {
        const struct slot *slot = &parser->slots[i];
        if (!slot->group->command_line_only &&
            read_variable(parser, slot->flag->name, slot->flag->alias) < 0)
            return -1;
    }
    const char *const *lists[] = { parser->set->foreign.unsafe, parser->set->foreign.ignored };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const char *const *name = lists[i]; name && *name; name++) {
            if (read_variable(parser, *name, NULL) < 0)
                return -1;
        }
    }
    return 0;
}

/* Strips quotes, or else a comment: a '#' that follows a space. */
static const char *bare_value(char *value)
{
    value = text_trim(value);
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    const char *rest = closing ? closing + 1 + strspn(closing + 1, " \t") : NULL;
    if (rest && (!*rest || *rest == '#')) {
        *closing = '\0';
        return value + 1;
    }
    for (char *c = value; *c; c++) {
        if (*c == '#' && (c == value || isspace((unsigned char)c[-1]))) {
            *c = '\0';
            break;
        }
    }
    return text_trim(value);
}

static int read_line(struct parser *parser, char *line)
{
    /* Text pasted from a web page has no-break spaces. */
    for (char *space; (space = strstr(line, NO_BREAK_SPACE)) != NULL;)
        space[0] = space[1] = ' ';
    line = text_trim(line);
    if (!*line || *line == '#')
        return 0;
    char *value = strchr(line, '=');
    if (!value)
        return error_set(parser->err, "expected 'name = value'");
    *value++ = '\0';
    const char *name = text_trim(line + strspn(line, "-"));
    name = normal_name(parser, name, strlen(name));
    const struct slot *slot = find_slot(parser, name);
    if (slot && slot->group->command_line_only)
        return error_set(parser->err, "--%s can be given only on the command line", name);
    return set_flag(parser, name, bare_value(value), FROM_FILE);
}

static int read_file(struct parser *parser)
{
    const char *path = parser->config ? parser->config : parser->set->config_file;
    if (!path)
        return 0;
    AUTO_FREE char *text = file_read_text(path, parser->err);
    if (!text)
        return !parser->config && parser->err->sys == ENOENT ? 0 : -1;
    char *rest = text;
    for (unsigned number = 1; rest; number++) {
        if (read_line(parser, strsep(&rest, "\n")) < 0)
            return error_wrap(parser->err, "%s:%u", path, number);
    }
    return 0;
}

static int apply_fallbacks(struct parser *parser)
{
    for (size_t i = 0; i < parser->count; i++) {
        const struct slot *slot = &parser->slots[i];
        if (!slot->source && slot->flag->fallback &&
            set_flag(parser, slot->flag->name, slot->flag->fallback, FROM_FILE) < 0)
            return -1;
    }
    return 0;
}

enum flags_result flags_parse(struct flag_set *set, size_t argc, const char *const *argv,
                              struct error *err)
{
    struct parser parser = { .set = set, .err = err };
    struct flag_group own = { .flags = config_flag, .target = &parser };
    for (size_t i = 0; i < COUNT_OF(set->groups); i++)
        add_slots(&parser, &set->groups[i]);
    if (set->config_file)
        add_slots(&parser, &own);

    enum flags_result result = read_command_line(&parser, argc, argv);
    if (result != FLAGS_PARSED)
        return result;
    if (read_environment(&parser) < 0 || read_file(&parser) < 0 || apply_fallbacks(&parser) < 0)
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

void flags_free(struct flag_set *set)
{
    arena_free(&set->arena);
}
