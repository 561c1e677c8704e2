#include "common/client/leader_finder.h"

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/zk/election_nodes.h"

enum { ZK_TIMEOUT_MS = 10 * SECOND_MS };

struct leader_finder {
    const struct destination *destination;
    void (*on_change)(void *context, const char *leader_id);
    void *context;
    struct target target;
    struct arena arena; /* holds the target's strings */

    size_t current;             /* an index in the destination's masters */
    size_t tried;               /* masters, in this round */
    struct buf failures;        /* of this round, as one message */
    struct map failure_lines;   /* the set of its parts */
    struct arena failure_arena; /* holds those parts */
    MasterInfo *pointed_to;     /* by a standby */
    char *leader_id;            /* of the target, if it is known to have been the leader */
    char *unreachable_leader;

    struct zk *zk;
    struct election_nodes *znodes;
    MasterInfo *elected; /* kept while ZooKeeper is away */
    char *error;
};

static void note_error(void *context, const char *why)
{
    struct leader_finder *finder = context;
    replace_string(&finder->error, why);
    if (!finder->elected)
        finder->on_change(finder->context, NULL);
}

static void on_contenders(void *context)
{
    struct leader_finder *finder = context;
    const struct contenders *all = election_nodes_contenders(finder->znodes);
    const MasterInfo *first = all->count ? all->items[0].info : NULL;
    bool has_changed =
        first && !text_equal(first->id, finder->elected ? finder->elected->id : NULL);
    pb_free(finder->elected);
    finder->elected = pb_clone(first, NULL);
    if (has_changed) {
        pb_free(finder->pointed_to);
        finder->pointed_to = NULL;
        finder->tried = 0;
        finder->on_change(finder->context, first->id);
    } else if (!first) {
        AUTO_FREE char *why = xasprintf("no master has entered ZooKeeper's election at %s",
                                        finder->destination->name);
        note_error(finder, text_or(all->error, why));
    }
}

static void on_connected(void *context)
{
    const struct leader_finder *finder = context;
    election_nodes_start(finder->znodes);
}

struct leader_finder *leader_finder_create(struct event_base *base,
                                           const struct destination *destination,
                                           void (*on_change)(void *context, const char *leader_id),
                                           void *context)
{
    static const struct zk_handlers handlers = { .on_connected = on_connected,
                                                 .on_lost = note_error };
    struct leader_finder *finder = NEW(struct leader_finder, .destination = destination,
                                       .on_change = on_change, .context = context);
    if (destination->zk.path) {
        finder->zk = zk_create(base, &destination->zk, ZK_TIMEOUT_MS, &handlers, finder);
        finder->znodes =
            election_nodes_create(base, finder->zk, destination->zk.path, on_contenders, finder);
    }
    return finder;
}

static void clear_failures(struct leader_finder *finder)
{
    buf_truncate(&finder->failures, 0);
    map_free(&finder->failure_lines);
    arena_free(&finder->failure_arena);
}

void leader_finder_destroy(struct leader_finder *finder)
{
    if (!finder)
        return;
    zk_destroy(finder->zk);
    election_nodes_destroy(finder->znodes);
    arena_free(&finder->arena);
    clear_failures(finder);
    buf_free(&finder->failures);
    pb_free(finder->pointed_to);
    pb_free(finder->elected);
    free(finder->leader_id);
    free(finder->unreachable_leader);
    free(finder->error);
    free(finder);
}

/* The IP address is preferred, since a master's hostname need not resolve. Anyone may have written
 * the hostname in ZooKeeper, so that one must not decide which certificate is accepted. */
static struct target target_of(const MasterInfo *master, bool trusts_name, struct arena *arena)
{
    const char *ip = master->address ? master->address->ip : NULL;
    return (struct target){ .host = arena_strdup(arena, text_or(ip, text_or(master->hostname, ""))),
                            .port = (uint16_t)master->port,
                            .name = trusts_name ? arena_strdup(arena, master->hostname) : NULL,
                            .is_one_of_several = true };
}

/* A client cannot tell whether the first in the election is a master of its own cluster, so a round
 * goes on through the others. */
static size_t round_length(const struct leader_finder *finder)
{
    const struct contenders *all =
        finder->znodes ? election_nodes_contenders(finder->znodes) : NULL;
    return MAX(all ? all->count : finder->destination->masters.count, 1);
}

const struct target *leader_finder_choose(struct leader_finder *finder, const char **why_not)
{
    const struct destination *destination = finder->destination;
    const MasterInfo *leader = finder->pointed_to ? finder->pointed_to : finder->elected;
    *why_not = finder->error;
    if (finder->zk && !leader)
        return NULL;
    if (finder->tried >= round_length(finder))
        finder->tried = 0;
    if (!finder->tried && !finder->pointed_to)
        clear_failures(finder);
    arena_free(&finder->arena);
    bool passes_first = finder->zk && finder->tried && !finder->pointed_to;
    replace_string(&finder->leader_id, leader && !passes_first ? leader->id : NULL);
    if (passes_first) {
        const MasterInfo *later =
            election_nodes_contenders(finder->znodes)->items[finder->tried].info;
        finder->target = target_of(later, false, &finder->arena);
    } else if (leader) {
        finder->target = target_of(leader, leader == finder->pointed_to, &finder->arena);
    } else if (destination->socket_path) {
        finder->target = (struct target){ .socket_path = destination->socket_path };
    } else {
        const struct endpoint *master = &destination->masters.items[finder->current];
        finder->target = (struct target){ .host = master->host,
                                          .port = master->port,
                                          .name = master->host,
                                          .is_one_of_several = destination->masters.count > 1 };
    }
    return &finder->target;
}

const struct target *leader_finder_target(const struct leader_finder *finder)
{
    return &finder->target;
}

const char *leader_finder_unreachable_leader(const struct leader_finder *finder)
{
    return finder->unreachable_leader;
}

void leader_finder_note_reached(struct leader_finder *finder, const char *master_id)
{
    finder->tried = 0;
    pb_free(finder->pointed_to);
    finder->pointed_to = NULL;
    replace_string(&finder->unreachable_leader, NULL);
    if (!finder->leader_id)
        finder->leader_id = xstrdup(master_id);
}

static void move_on(struct leader_finder *finder)
{
    finder->current = (finder->current + 1) % MAX(finder->destination->masters.count, 1);
}

void leader_finder_note_lost(struct leader_finder *finder)
{
    replace_string(&finder->unreachable_leader, finder->leader_id);
    move_on(finder);
}

static void note_failure(struct leader_finder *finder, const char *cause)
{
    const struct target *target = &finder->target;
    AUTO_FREE char *place = target->is_one_of_several
                                ? address_join(text_or(target->name, target->host), target->port)
                                : NULL;
    AUTO_FREE char *line = xasprintf("%s%s%s", text_or(place, ""), place ? ": " : "", cause);
    if (map_get(&finder->failure_lines, line))
        return;
    char *kept = arena_strdup(&finder->failure_arena, line);
    map_put(&finder->failure_lines, kept, kept);
    buf_separate(&finder->failures, "; ");
    buf_puts(&finder->failures, line);
}

bool leader_finder_fail(struct leader_finder *finder, const char *cause, const MasterInfo *leader)
{
    bool was_pointed_to = finder->pointed_to != NULL;
    bool is_known_unreachable =
        leader && text_equal(leader->id, finder->unreachable_leader) && finder->tried;
    pb_free(finder->pointed_to);
    finder->pointed_to =
        leader && !was_pointed_to && !is_known_unreachable ? pb_clone(leader, NULL) : NULL;
    if (finder->pointed_to)
        return true;
    if (!is_known_unreachable)
        note_failure(finder, cause);
    if (finder->leader_id)
        replace_string(&finder->unreachable_leader, finder->leader_id);
    move_on(finder);
    finder->tried = (finder->tried + 1) % round_length(finder);
    return finder->tried != 0;
}

const char *leader_finder_failures(const struct leader_finder *finder)
{
    return buf_text(&finder->failures);
}
