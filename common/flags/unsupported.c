/* Reports the flags and variables of Mesos that Mezzo does not act on. Their values are never
 * shown, since a URL or a JSON object may hold a password. */
#include <ctype.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/flags/internal.h"

void flags_add_unsupported_slots(struct flag_set *set, const struct unsupported_flag *table)
{
    for (const struct unsupported_flag *row = table; row && row->names; row++) {
        for (char *rest = arena_strdup(&set->arena, row->names); rest;) {
            struct flag_slot slot = { .name = strsep(&rest, " "), .unsupported = row };
            ARENA_APPEND(&set->arena, set->slots, set->slot_count, slot);
        }
    }
}

static bool is_on(const char *value)
{
    bool on = *value != '\0';
    struct error not_a_boolean;
    flag_parse_bool(value, &on, &not_a_boolean);
    return on;
}

static bool is_taken(const struct unsupported_flag *row, const char *value)
{
    bool on;
    struct error not_a_boolean;
    if (flag_parse_bool(value, &on, &not_a_boolean) == 0 &&
        text_lists(row->taken, on ? "true" : "false"))
        return true;
    return text_lists(row->taken, value);
}

/* `kind` is "flag" or "variable", and `spelling` is "--NAME" or the variable's name. */
static int report(struct flag_set *set, const struct unsupported_flag *row, const char *kind,
                  const char *spelling, const char *value, struct error *err)
{
    if (is_taken(row, value))
        return 0;
    bool promises = is_on(value) && !(row->is_harmless && row->is_harmless(value));
    if (row->promise == PROMISE_BROKEN && promises)
        return error_set(err, "%s is a Mesos %s whose promise Mezzo would not keep: %s; %s",
                         spelling, kind, row->reason, row->remedy);
    bool is_kept = row->promise == PROMISE_AUTHENTICATION && promises;
    if (is_kept)
        set->authentication_promised_by = arena_strdup(&set->arena, spelling);
    flags_warn(set, "Mesos %s ignored %s=%s reason=%s remedy=%s%s", kind, kind, spelling,
               row->reason, row->remedy,
               is_kept ? " except=it does keep anonymous callers out" : "");
    return 0;
}

int flags_report_unsupported(struct flag_set *set, const struct flag_slot *slot, const char *value,
                             struct error *err)
{
    AUTO_FREE char *spelling = xasprintf("--%s", slot->name);
    return report(set, slot->unsupported, "flag", spelling, value, err);
}

static bool covers(const struct unsupported_flag *row, const char *name)
{
    size_t stem = strcspn(row->names, "*");
    return row->names[stem] ? strncmp(row->names, name, stem) == 0 : text_lists(row->names, name);
}

int flags_report_unsupported_variables(struct flag_set *set, struct error *err)
{
    for (char **entry = environ; set->unsupported_variables && entry && *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        const char *value = getenv(name);
        const struct unsupported_flag *row = set->unsupported_variables;
        /* As with a flag's variable, what follows the prefix may be in any case. */
        AUTO_FREE char *capitals = xstrdup(name);
        for (char *c = strchrnul(capitals, '_'); *c; c++)
            *c = (char)toupper((unsigned char)*c);
        while (row->names && !covers(row, capitals))
            row++;
        if (row->names && value && *value && report(set, row, "variable", name, value, err) < 0)
            return -1;
    }
    return 0;
}
