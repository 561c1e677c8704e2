#include "common/client/leader_finder.h"

#include "common/base/text.h"
#include "common/zk/election_nodes.h"

enum { ZK_TIMEOUT_MS = 10 * SECOND_MS };

struct leader_finder {
    const struct destination *destination;
    void (*on_news)(void *context, const char *leader_id);
    void *context;
    struct target target;
    struct arena arena; /* holds the target's strings */

    size_t current; /* an index in the destination's masters */
    size_t tried;   /* masters, in this round */
    struct buf failures;
    MasterInfo *pointed_to; /* by a standby */
    char *leader_id;        /* of the target, if it is known to have been the leader */
    char *unreachable_leader;

    struct zk *zk;
    struct election_nodes *contest;
    MasterInfo *elected; /* kept while ZooKeeper is away */
    char *trouble;
};

static void note_trouble(void *context, const char *why)
{
    struct leader_finder *seeker = context;
    replace_string(&seeker->trouble, why);
    if (!seeker->elected)
        seeker->on_news(seeker->context, NULL);
}

static void on_contenders(void *context)
{
    struct leader_finder *seeker = context;
    const struct contenders *all = election_nodes_contenders(seeker->contest);
    const MasterInfo *first = all->count ? all->items[0].info : NULL;
    bool is_news = first && !text_equal(first->id, seeker->elected ? seeker->elected->id : NULL);
    pb_free(seeker->elected);
    seeker->elected = pb_clone(first, NULL);
    if (is_news) {
        pb_free(seeker->pointed_to);
        seeker->pointed_to = NULL;
        seeker->tried = 0;
        seeker->on_news(seeker->context, first->id);
    } else if (!first) {
        AUTO_FREE char *why = xasprintf("no master has entered ZooKeeper's election at %s",
                                        seeker->destination->name);
        note_trouble(seeker, text_or(all->trouble, why));
    }
}

static void on_connected(void *context)
{
    const struct leader_finder *seeker = context;
    election_nodes_start(seeker->contest);
}

struct leader_finder *leader_finder_create(struct event_base *base,
                                           const struct destination *destination,
                                           void (*on_news)(void *context, const char *leader_id),
                                           void *context)
{
    static const struct zk_handlers handlers = { on_connected, note_trouble };
    struct leader_finder *seeker = NEW(struct leader_finder, destination, on_news, context);
    if (destination->zk.path) {
        seeker->zk = zk_create(base, &destination->zk, ZK_TIMEOUT_MS, &handlers, seeker);
        seeker->contest =
            election_nodes_create(base, seeker->zk, destination->zk.path, on_contenders, seeker);
    }
    return seeker;
}

void leader_finder_destroy(struct leader_finder *seeker)
{
    if (!seeker)
        return;
    zk_destroy(seeker->zk);
    election_nodes_destroy(seeker->contest);
    arena_free(&seeker->arena);
    buf_free(&seeker->failures);
    pb_free(seeker->pointed_to);
    pb_free(seeker->elected);
    free(seeker->leader_id);
    free(seeker->unreachable_leader);
    free(seeker->trouble);
    free(seeker);
}

/* The IP address is preferred, since a master's hostname need not resolve. Anyone may have written
 * the hostname in ZooKeeper, so that one must not decide which certificate is accepted. */
static struct target target_of(const MasterInfo *master, bool trusts_name, struct arena *arena)
{
    const char *ip = master->address ? master->address->ip : NULL;
    return (struct target){ NULL, arena_strdup(arena, text_or(ip, text_or(master->hostname, ""))),
                            (uint16_t)master->port,
                            trusts_name ? arena_strdup(arena, master->hostname) : NULL, true };
}

/* A client cannot tell whether the first in the election is a master of its own cluster, so a round
 * goes on through the others. */
static size_t round_length(const struct leader_finder *seeker)
{
    const struct contenders *all =
        seeker->contest ? election_nodes_contenders(seeker->contest) : NULL;
    return MAX(all ? all->count : seeker->destination->masters.count, 1);
}

const struct target *leader_finder_choose(struct leader_finder *seeker, const char **why_not)
{
    const struct destination *destination = seeker->destination;
    const MasterInfo *leader = seeker->pointed_to ? seeker->pointed_to : seeker->elected;
    *why_not = seeker->trouble;
    if (seeker->zk && !leader)
        return NULL;
    if (seeker->tried >= round_length(seeker))
        seeker->tried = 0;
    if (!seeker->tried && !seeker->pointed_to)
        buf_truncate(&seeker->failures, 0);
    arena_free(&seeker->arena);
    bool passes_first = seeker->zk && seeker->tried && !seeker->pointed_to;
    replace_string(&seeker->leader_id, leader && !passes_first ? leader->id : NULL);
    if (passes_first) {
        const MasterInfo *later =
            election_nodes_contenders(seeker->contest)->items[seeker->tried].info;
        seeker->target = target_of(later, false, &seeker->arena);
    } else if (leader) {
        seeker->target = target_of(leader, leader == seeker->pointed_to, &seeker->arena);
    } else if (destination->socket_path) {
        seeker->target = (struct target){ destination->socket_path };
    } else {
        const struct endpoint *master = &destination->masters.items[seeker->current];
        seeker->target = (struct target){ NULL, master->host, master->port, master->host,
                                          destination->masters.count > 1 };
    }
    return &seeker->target;
}

const struct target *leader_finder_target(const struct leader_finder *seeker)
{
    return &seeker->target;
}

const char *leader_finder_unreachable_leader(const struct leader_finder *seeker)
{
    return seeker->unreachable_leader;
}

void leader_finder_arrive(struct leader_finder *seeker, const char *master_id)
{
    seeker->tried = 0;
    pb_free(seeker->pointed_to);
    seeker->pointed_to = NULL;
    replace_string(&seeker->unreachable_leader, NULL);
    if (!seeker->leader_id)
        seeker->leader_id = xstrdup(master_id);
}

static void move_on(struct leader_finder *seeker)
{
    seeker->current = (seeker->current + 1) % MAX(seeker->destination->masters.count, 1);
}

void leader_finder_depart(struct leader_finder *seeker)
{
    replace_string(&seeker->unreachable_leader, seeker->leader_id);
    move_on(seeker);
}

static void note_failure(struct leader_finder *seeker, const char *cause)
{
    const struct target *target = &seeker->target;
    AUTO_FREE char *place = target->is_one_of_several
                                ? address_join(text_or(target->name, target->host), target->port)
                                : NULL;
    AUTO_FREE char *line = xasprintf("%s%s%s", text_or(place, ""), place ? ": " : "", cause);
    if (strstr(buf_text(&seeker->failures), line))
        return;
    buf_separate(&seeker->failures, "; ");
    buf_puts(&seeker->failures, line);
}

bool leader_finder_fail(struct leader_finder *seeker, const char *cause, const MasterInfo *leader)
{
    bool was_pointed_to = seeker->pointed_to != NULL;
    bool is_in_vain = leader && text_equal(leader->id, seeker->unreachable_leader) && seeker->tried;
    pb_free(seeker->pointed_to);
    seeker->pointed_to = leader && !was_pointed_to && !is_in_vain ? pb_clone(leader, NULL) : NULL;
    if (seeker->pointed_to)
        return true;
    if (!is_in_vain)
        note_failure(seeker, cause);
    if (seeker->leader_id)
        replace_string(&seeker->unreachable_leader, seeker->leader_id);
    move_on(seeker);
    seeker->tried = (seeker->tried + 1) % round_length(seeker);
    return seeker->tried != 0;
}

const char *leader_finder_failures(const struct leader_finder *seeker)
{
    return buf_text(&seeker->failures);
}
