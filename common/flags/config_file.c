/* Reads the configuration file, which has lines of "name = value". A line is never quoted in an
 * error, since it may hold a secret. */
#include <ctype.h>
#include <errno.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/flags/internal.h"

static int check_quotes(const char *value, struct error *err)
{
    if (text_starts_with(value, "\u201c") || text_starts_with(value, "\u2018"))
        return error_set(err, "the value is in typographic quotes; use \" or '");
    if ((*value == '"' || *value == '\'') && !strchr(value + 1, *value))
        return error_set(err, "the quote is not closed on this line");
    return 0;
}

/* Strips quotes, or else a comment: a '#' that follows a space. */
static const char *bare_value(char *value)
{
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

static int read_line(struct flag_set *set, char *line, struct flag_origin origin, struct error *err)
{
    line = text_trim(line);
    if (!*line || *line == '#')
        return 0;
    line += strspn(line, "- \t");
    size_t length = strspn(line, FLAG_NAME_CHARACTERS);
    char *equals = line + length + strspn(line + length, " \t");
    if (!length || *equals != '=') {
        error_set(err, "expected 'name = value', or a comment that begins with '#'");
        return flag_origin_locate(&origin, err);
    }
    char *value = text_trim(equals + 1);
    if (check_quotes(value, err) < 0)
        return flag_origin_locate(&origin, err);
    return flags_set_value(set, flags_normal_name(set, line, length), bare_value(value), origin,
                           err);
}

int flags_read_file(struct flag_set *set, struct error *err)
{
    const char *path = set->config ? set->config : set->config_file;
    if (!path)
        return 0;
    AUTO_FREE char *text = file_read_text(path, err);
    if (!text)
        return !set->config && err->sys == ENOENT ? 0 : -1;
    char *rest = text_clean(text, CLEAN_EVERYWHERE);
    for (unsigned number = 1; rest; number++) {
        struct flag_origin origin = { .source = FROM_FILE,
                                      .place = arena_printf(&set->arena, "%s:%u", path, number) };
        if (read_line(set, strsep(&rest, "\n"), origin, err) < 0)
            return -1;
    }
    return 0;
}
