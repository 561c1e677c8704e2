/* Reads --config_dir, which has the layout of Mesos's packages: a file for each flag, `?NAME` for a
 * flag without a value, a directory of entries for a list, and the ZooKeeper URL in mesos/zk beside
 * it all. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/flags/internal.h"

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Leaves out what editors and package managers leave behind. */
static int is_setting(const struct dirent *entry)
{
    static const char *const leftovers[] = { ".*",     "*~",       "#*#",       "*.bak",
                                             "*.orig", "*.dpkg-*", "*.rpmsave", "*.rpmnew" };
    for (size_t i = 0; i < COUNT_OF(leftovers); i++) {
        if (fnmatch(leftovers[i], entry->d_name, 0) == 0)
            return false;
    }
    return true;
}

static int list_paths(const char *directory, struct flag_list *paths, struct arena *arena,
                      struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_setting, alphasort);
    if (count < 0)
        return error_sys(err, errno, "read the directory %s", directory);
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        ARENA_APPEND(arena, paths->items, paths->count,
                     arena_printf(arena, "%s%s%s", directory, slash, entries[i]->d_name));
        free(entries[i]);
    }
    return 0;
}

static const char *last_part(const char *path)
{
    return strrchr(path, '/') + 1;
}

/* Each file becomes the line "NAME:CONTENT". */
static int read_entries(struct flag_set *set, const char *name, const char *directory,
                        struct error *err)
{
    struct flag_origin origin = { .source = FROM_DIRECTORY, .file = directory };
    const struct flag_slot *slot = flags_find(set, name);
    AUTO_BUF struct buf lines = { 0 };
    if (!slot || !slot->flag || !slot->flag->has_entries)
        return error_set(err, "%s: only an agent's attributes and resources can be directories",
                         directory);
    if (list_paths(directory, &origin.entries, &set->arena, err) < 0)
        return -1;
    for (size_t i = 0; i < origin.entries.count; i++) {
        const char *path = origin.entries.items[i];
        const char *value = flag_read_value(path, &(struct flag_origin){ 0 }, &set->arena, err);
        if (!value)
            return -1;
        if (strpbrk(value, ";\n"))
            return error_set(err, "%s: expected one value, on one line and without ';'", path);
        buf_separate(&lines, "\n");
        buf_printf(&lines, "%s:%s", last_part(path), value);
    }
    origin.is_one_line = origin.entries.count == 1;
    return flags_set_value(set, name, buf_text(&lines), origin, err);
}

static int read_content(struct flag_set *set, const char *name, const char *path, struct error *err)
{
    struct flag_origin origin = { .source = FROM_DIRECTORY };
    const char *value = flag_read_value(path, &origin, &set->arena, err);
    return value ? flags_set_value(set, name, value, origin, err) : -1;
}

static int read_setting(struct flag_set *set, const char *path, struct error *err)
{
    bool has_no_value = *last_part(path) == '?';
    const char *written = has_no_value ? last_part(path) + 1 : last_part(path);
    const char *name = flags_normal_name(set, written, strlen(written));
    if (has_no_value) {
        struct flag_origin origin = { .source = FROM_DIRECTORY, .place = path };
        return flags_set_value(set, name, NULL, origin, err);
    }
    if (is_directory(path))
        return read_entries(set, name, path, err);
    return read_content(set, name, path, err);
}

static int read_zookeeper_url(struct flag_set *set, struct error *err)
{
    const char *parent = dirname(arena_strdup(&set->arena, set->config_dir));
    const char *path = arena_printf(&set->arena, "%s/mesos/zk", parent);
    const struct flag_slot *slot = flags_find(set, set->packaged.zk_flag);
    if (slot->origin.source || access(path, F_OK) < 0)
        return 0;
    return read_content(set, slot->name, path, err);
}

/* Those directories are not read unasked, since they may belong to a Mesos that still runs here. */
static void mention_usual_directories(struct flag_set *set)
{
    for (size_t i = 0; i < COUNT_OF(set->packaged.directories); i++) {
        const char *path = set->packaged.directories[i];
        if (path && is_directory(path))
            flags_warn(set,
                       "Mesos's settings are not read path=%s remedy=to use them, "
                       "pass --config_dir=%s or set config_dir in %s",
                       path, path, set->config_file);
    }
}

int flags_read_directory(struct flag_set *set, struct error *err)
{
    struct flag_list paths = { 0 };
    if (!set->config_dir) {
        if (!set->config)
            mention_usual_directories(set);
        return 0;
    }
    if (list_paths(set->config_dir, &paths, &set->arena, err) < 0) {
        error_in_flag(err, "config_dir");
        return flags_locate(set, err);
    }
    for (size_t i = 0; i < paths.count; i++) {
        if (read_setting(set, paths.items[i], err) < 0)
            return -1;
    }
    return read_zookeeper_url(set, err);
}
