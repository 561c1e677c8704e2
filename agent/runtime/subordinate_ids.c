#include "agent/runtime/subordinate_ids.h"

#include <inttypes.h>

#include "agent/runtime/report.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* An image's ids go up to nobody's, 65534. The other two numbers are useradd's defaults. */
enum { LEAST_COUNT = 65534, USUAL_COUNT = 65536, USUAL_FIRST = 100000 };

struct kind {
    const char *loans;    /* NAME:FIRST:COUNT */
    const char *accounts; /* NAME:PASSWORD:ID */
    const char *option;   /* of usermod */
};

static const struct kind UIDS = { .loans = "/etc/subuid",
                                  .accounts = "/etc/passwd",
                                  .option = "--add-subuids" };
static const struct kind GIDS = { .loans = "/etc/subgid",
                                  .accounts = "/etc/group",
                                  .option = "--add-subgids" };

/* Ids that a line of one of those files gives to somebody. */
struct claim {
    const char *file;
    const char *holder;
    int64_t first;
    int64_t count;
    bool is_own; /* it lends them to the user in question */
};

struct claims {
    struct arena arena;
    struct claim *items;
    size_t count;
};

static bool parse_id(const char *text, int64_t *id)
{
    struct error ignored;
    return text && parse_integer(text, id, &ignored) == 0 && *id >= 0 && *id < UINT32_MAX;
}

/* A missing file has no lines. Malformed lines are skipped, as the shadow tools skip them. */
static void read_claims(struct claims *claims, const char *path, bool are_loans,
                        const struct user_account *user)
{
    struct error missing;
    AUTO_FREE char *text = file_read_text(path, &missing);
    const char *uid = arena_printf(&claims->arena, "%u", user->uid);
    for (char *lines = arena_strdup(&claims->arena, text_or(text, "")); lines;) {
        char *fields = text_trim(strsep(&lines, "\n"));
        struct claim claim = { .file = path, .holder = strsep(&fields, ":"), .count = 1 };
        const char *second = strsep(&fields, ":");
        const char *third = strsep(&fields, ":");
        bool is_valid = are_loans ? parse_id(second, &claim.first) && parse_id(third, &claim.count)
                                  : parse_id(third, &claim.first);
        claim.is_own =
            are_loans && (text_equal(claim.holder, user->name) || text_equal(claim.holder, uid));
        if (is_valid && *claim.holder != '#' && claim.first + claim.count <= UINT32_MAX)
            ARENA_APPEND(&claims->arena, claims->items, claims->count, claim);
    }
}

static const struct claim *rival_of(const struct claims *claims, int64_t first, int64_t count)
{
    for (size_t i = 0; i < claims->count; i++) {
        const struct claim *other = &claims->items[i];
        if (!other->is_own && other->first < first + count && first < other->first + other->count)
            return other;
    }
    return NULL;
}

/* Adds to `remedy` the option of usermod that would lend a free range. */
static void suggest(struct buf *remedy, const struct claims *claims, const struct kind *kind)
{
    int64_t first = USUAL_FIRST;
    for (const struct claim *rival; (rival = rival_of(claims, first, USUAL_COUNT)) != NULL;)
        first = rival->first + rival->count;
    buf_printf(remedy, " %s %" PRId64 "-%" PRId64, kind->option, first, first + USUAL_COUNT - 1);
}

/* Takes the user's first range that will do, so that a line which is added later moves no id. */
static int find(const struct kind *kind, const struct user_account *user, struct id_map *map,
                struct buf *remedy, struct error *err)
{
    struct claims claims = { 0 };
    read_claims(&claims, kind->loans, true, user);
    read_claims(&claims, kind->accounts, false, user);
    ARENA_APPEND(
        &claims.arena, claims.items, claims.count,
        ((struct claim){
            .file = kind->accounts, .holder = user->name, .first = map->own, .count = 1 }));
    error_set(err, "%s has none for '%s'", kind->loans, user->name);
    for (size_t i = 0; i < claims.count && !map->count; i++) {
        const struct claim *claim = &claims.items[i];
        if (!claim->is_own)
            continue;
        const struct claim *rival = rival_of(&claims, claim->first, claim->count);
        if (claim->count < LEAST_COUNT) {
            error_set(err, "%s has only %" PRId64 " for '%s', and an image needs %d", kind->loans,
                      claim->count, user->name, LEAST_COUNT);
        } else if (rival) {
            error_set(err, "those of '%s' in %s overlap the ids of '%.100s' in %s", user->name,
                      kind->loans, rival->holder, rival->file);
        } else {
            map->first = (uint32_t)claim->first;
            map->count = (uint32_t)claim->count;
        }
    }
    if (!map->count)
        suggest(remedy, &claims, kind);
    arena_free(&claims.arena);
    return map->count ? 0 : -1;
}

int subordinate_ids_find(const struct user_account *user, struct id_maps *maps, struct error *err)
{
    AUTO_BUF struct buf remedy = { 0 };
    struct error of_users;
    struct error of_groups;
    *maps = (struct id_maps){ .users.own = user->uid, .groups.own = user->gid };
    bool has_users = find(&UIDS, user, &maps->users, &remedy, &of_users) == 0;
    bool has_groups = find(&GIDS, user, &maps->groups, &remedy, &of_groups) == 0;
    if (has_users && has_groups)
        return 0;
    error_set(err,
              "root in an image needs subordinate ids, and on this node %s; the operator can give "
              "some with `usermod%s %s`",
              has_users ? of_groups.text : of_users.text, buf_text(&remedy), user->name);
    return report_task_fault(err);
}

bool id_is_subordinate(const struct id_map *map, uint32_t host_id)
{
    return host_id >= map->first && host_id - map->first < map->count;
}

uint32_t id_on_host(const struct id_map *map, uint32_t inner_id, uint32_t otherwise)
{
    if (inner_id > map->count)
        return otherwise;
    return inner_id ? map->first + inner_id - 1 : map->own;
}
