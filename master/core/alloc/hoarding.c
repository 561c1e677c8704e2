#include "master/core/alloc/hoarding.h"

#include "master/core/alloc/internal.h"
#include "master/core/base/users.h"

enum {
    YIELD_AFTER_MS = 250,
    YIELD_AFTER_USE_MS = 2 * SECOND_MS, /* in offers of which only a part was used */
    /* The others may need several offers, or have several frameworks. */
    YIELD_FOR_MS = 10 * SECOND_MS
};

struct delay {
    struct user *user;
    int64_t total_ms;
    int64_t partly_used_ms; /* counts only once it is long enough */
    int64_t noted_ms;
    bool has_earmarked;
    int64_t earmarked_since_ms;
    uint64_t freed_in_turn; /* the agent's, when that was set */
    struct link link;
};

static struct delay *find_or_add(struct master *master, struct agent *agent, struct user *user)
{
    LIST_EACH (delay, &agent->allocation->delays, struct delay, link) {
        if (delay->user == user)
            return delay;
    }
    struct delay *delay = NEW(struct delay, .user = user_acquire(master, user->name));
    list_append(&agent->allocation->delays, &delay->link);
    return delay;
}

static void destroy(struct master *master, struct delay *delay)
{
    list_remove(&delay->link);
    user_release(master, delay->user);
    free(delay);
}

static void add_time(struct master *master, struct delay *delay, int64_t duration_ms)
{
    delay->total_ms += duration_ms;
    delay->noted_ms = master->timers.now_ms;
}

void delays_note_offer_end(struct master *master, const struct offer *offer)
{
    struct user *user = offer->framework_role->framework->user;
    int64_t held_ms = master->timers.now_ms - offer->made_ms;
    if (held_ms > 0)
        add_time(master, find_or_add(master, offer->agent, user), held_ms);
    user->has_wasted_offer |= held_ms >= YIELD_AFTER_MS;
}

/* Now that another user has launched. */
static bool is_settled(const struct master *master, const struct delay *delay)
{
    if (delay->total_ms < YIELD_AFTER_MS)
        return !delay->has_earmarked ||
               master->timers.now_ms - delay->earmarked_since_ms >= YIELD_FOR_MS;
    return master->timers.now_ms - delay->noted_ms >= YIELD_FOR_MS;
}

void delays_note_use(struct master *master, struct agent *agent, struct user *user, bool has_rest)
{
    user->has_wasted_offer = false;
    LIST_EACH (delay, &agent->allocation->delays, struct delay, link) {
        if (delay->user == user && has_rest) {
            delay->partly_used_ms += delay->total_ms;
            delay->total_ms = delay->partly_used_ms >= YIELD_AFTER_USE_MS ? YIELD_AFTER_MS : 0;
        } else if (delay->user == user || is_settled(master, delay)) {
            destroy(master, delay);
        }
    }
}

int64_t delays_note_earmark(struct master *master, struct agent *agent, struct user *user)
{
    struct delay *delay = find_or_add(master, agent, user);
    if (!delay->has_earmarked || delay->freed_in_turn != agent->allocation->freed_in_turn) {
        delay->has_earmarked = true;
        delay->earmarked_since_ms = master->timers.now_ms;
        delay->freed_in_turn = agent->allocation->freed_in_turn;
    }
    return master->timers.now_ms - delay->earmarked_since_ms;
}

void delays_note_earmark_failed(struct master *master, struct agent *agent, struct user *user)
{
    add_time(master, find_or_add(master, agent, user), YIELD_AFTER_MS);
}

bool delays_visit(struct master *master, const struct agent *agent)
{
    bool any_yields = false;
    master->allocator->delay_visits++;
    LIST_EACH (delay, &agent->allocation->delays, struct delay, link) {
        if (delay->total_ms < YIELD_AFTER_MS)
            continue;
        delay->user->yields_in_visit = master->allocator->delay_visits;
        any_yields = true;
    }
    return any_yields;
}

bool user_yields(const struct master *master, const struct user *user)
{
    return user->yields_in_visit == master->allocator->delay_visits;
}

void delays_clear(struct master *master, struct agent *agent)
{
    LIST_DRAIN (delay, &agent->allocation->delays, struct delay, link)
        destroy(master, delay);
}
