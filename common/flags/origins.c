/* Remembers where each value came from, so that a mistake that is found later still gets its file
 * and line. */
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/flags/internal.h"

const char *flag_read_value(const char *path, struct flag_origin *origin, struct arena *arena,
                            struct error *err)
{
    AUTO_FREE char *content = file_read_text(path, err);
    if (!content)
        return NULL;
    const char *value = text_trim(text_clean(content, CLEAN_AT_ENDS));
    origin->place = origin->file ? origin->file : origin->place;
    origin->file = arena_strdup(arena, path);
    origin->lines_before = text_line_at(content, (size_t)(value - content)) - 1;
    origin->is_one_line = !strchr(value, '\n');
    return arena_strdup(arena, value);
}

static void locate_in_file(const struct flag_origin *origin, struct error *err)
{
    unsigned line = error_take_line(err);
    if (!line && origin->is_one_line)
        line = 1;
    if (line && line <= origin->entries.count)
        error_wrap(err, "%s", origin->entries.items[line - 1]);
    else if (line)
        error_wrap(err, "%s:%u", origin->file, origin->lines_before + line);
    else
        error_wrap(err, "%s", origin->file);
}

int flag_origin_locate(const struct flag_origin *origin, struct error *err)
{
    if (origin->file)
        locate_in_file(origin, err);
    return origin->place ? error_wrap(err, "%s", origin->place) : -1;
}

int flags_locate(const struct flag_set *set, struct error *err)
{
    const struct flag_slot *slot = err->flag ? flags_find(set, err->flag) : NULL;
    return slot ? flag_origin_locate(&slot->origin, err) : -1;
}
