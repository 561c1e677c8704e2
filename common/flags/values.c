/* Parses and formats the value of each type of flag, and prints --help. */
#include <inttypes.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/flags/internal.h"

int flag_parse_bool(const char *text, bool *value, struct error *err)
{
    static const struct {
        const char *word;
        bool value;
    } words[] = {
        { "false", false }, { "0", false }, { "no", false }, { "off", false },
        { "true", true },   { "1", true },  { "yes", true }, { "on", true },
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i].word) == 0) {
            *value = words[i].value;
            return 0;
        }
    }
    return error_set(err, "'%s' is neither true nor false", text);
}

static int parse_int64(const struct flag *flag, const char *text, int64_t *value, struct error *err)
{
    switch (flag->type) {
    case FLAG_DURATION:
        return parse_duration(text, value, err);
    case FLAG_SIZE:
        return parse_size(text, 0, value, err);
    case FLAG_MEGABYTES:
        return parse_size(text, MIB, value, err);
    default:
        return parse_integer(text, value, err);
    }
}

static struct short_text format_minimum(const struct flag *flag)
{
    switch (flag->type) {
    case FLAG_DURATION:
        return format_duration(flag->minimum);
    case FLAG_SIZE:
    case FLAG_MEGABYTES:
        return format_size(flag->minimum);
    default:
        return format_milli(flag->minimum * 1000);
    }
}

static int assign_int64(const struct flag *flag, const char *text, int64_t *value,
                        struct error *err)
{
    if (parse_int64(flag, text, value, err) < 0)
        return -1;
    if (flag->type == FLAG_PORT && *value > UINT16_MAX)
        return error_set(err, "%s is not a port: the highest is %d", text, UINT16_MAX);
    if (*value >= flag->minimum)
        return 0;
    return error_set(err, "%s is too small: the least is %s", text, format_minimum(flag).text);
}

/* Refuses content that was given in place of a path. The failure to open it would show the
 * credentials or the key that it holds. */
static int check_path(const char *value, struct error *err)
{
    if (*value == '{' || strchr(value, '\n') || text_starts_with(value, "-----"))
        return error_set(err, "expected the path of a file, not its content");
    return 0;
}

int flag_assign(const struct flag *flag, void *target, const char *value, struct arena *arena,
                struct error *err)
{
    void *member = (char *)target + flag->offset;
    struct flag_list *list = member;
    int checked = flag->type == FLAG_PATH ? check_path(value, err) : error_unless_utf8(value, err);
    if (checked < 0)
        return -1;
    value = arena_strdup(arena, value);
    switch (flag->type) {
    case FLAG_TEXT:
    case FLAG_PATH:
        *(const char **)member = *value ? value : flag->fallback;
        return !*value && flag->minimum
                   ? error_set(err, "it is empty; give it a value, or leave it out")
                   : 0;
    case FLAG_LIST:
        ARENA_APPEND(arena, list->items, list->count, value);
        return 0;
    case FLAG_BOOL:
        return flag_parse_bool(value, member, err);
    case FLAG_NUMBER:
        return parse_number(value, member, err);
    default:
        return assign_int64(flag, value, member, err);
    }
}

void flags_set_defaults(const struct flag *flags, void *target, struct arena *arena)
{
    struct error impossible;
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (flag->fallback)
            flag_assign(flag, target, flag->fallback, arena, &impossible);
    }
}

const char *flag_format(const struct flag *flag, const void *target, struct arena *arena)
{
    const void *member = (const char *)target + flag->offset;
    if (flag->is_secret)
        return NULL;
    switch (flag->type) {
    case FLAG_TEXT:
        return text_without_zk_password(*(const char *const *)member, arena);
    case FLAG_PATH:
        return *(const char *const *)member;
    case FLAG_LIST:
        return NULL;
    case FLAG_BOOL:
        return *(const bool *)member ? "true" : "false";
    case FLAG_NUMBER:
        return arena_printf(arena, "%g", *(const double *)member);
    case FLAG_DURATION:
        return arena_strdup(arena, format_mesos_duration(*(const int64_t *)member).text);
    default:
        return arena_printf(arena, "%" PRId64 "%s", *(const int64_t *)member,
                            flag->type == FLAG_SIZE || flag->type == FLAG_MEGABYTES ? "B" : "");
    }
}

static void print_flag(const struct flag *flag, FILE *out)
{
    static const char *const placeholders[] = {
        [FLAG_TEXT] = "=TEXT",      [FLAG_PATH] = "=PATH",         [FLAG_LIST] = "=TEXT",
        [FLAG_BOOL] = "",           [FLAG_INTEGER] = "=N",         [FLAG_PORT] = "=PORT",
        [FLAG_NUMBER] = "=N",       [FLAG_DURATION] = "=DURATION", [FLAG_SIZE] = "=SIZE",
        [FLAG_MEGABYTES] = "=SIZE",
    };
    fputs("  ", out);
    if (flag->alias && !flag->alias[1])
        fprintf(out, "-%s, ", flag->alias);
    fprintf(out, "--%s%s", flag->name, placeholders[flag->type]);
    if (flag->fallback)
        fprintf(out, "  (default %s)", flag->fallback);
    fprintf(out, "\n        %s\n", flag->help);
}

void flags_print_help(const struct flag_set *set, FILE *out)
{
    fprintf(out, "Usage: %s\n\n%s\n\nOptions:\n", set->usage, set->about);
    for (size_t i = 0; i < COUNT_OF(set->groups); i++) {
        for (const struct flag *flag = set->groups[i].flags; flag && flag->name; flag++)
            print_flag(flag, out);
    }
    if (set->config_file)
        fprintf(out,
                "  --config=PATH  (default %s)\n        A file of 'name = value' lines.\n"
                "  --config_dir=PATH\n        A directory with a file for each flag, such as %s.\n",
                set->config_file, set->packaged.directories[0]);
    fputs("  --help, --version\n", out);
}
