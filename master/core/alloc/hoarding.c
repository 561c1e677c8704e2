#include "master/core/alloc/hoarding.h"

#include "master/core/alloc/internal.h"
#include "master/core/base/users.h"

enum {
    YIELD_AFTER_MS = 250,
    YIELD_AFTER_USE_MS = 2 * SECOND_MS, /* in offers of which only a part was used */
    /* Yielding outlasts the others' launches by this, as they may need several offers, or have
     * several frameworks. */
    YIELD_FOR_MS = 10 * SECOND_MS
};

/* A record has one user's hoarding on one agent. */
struct hoarding_record {

    struct user *user;
    int64_t total_ms;       /* the user yields once this reaches YIELD_AFTER_MS */
    int64_t partly_used_ms; /* counts only once it is long enough */
    int64_t noted_ms;       /* when time was last added */
    bool has_earmarked;
    int64_t earmarked_since_ms;
    uint64_t released_at; /* the agent's `released_at` when `earmarked_since_ms` was set */
    struct link link;
};

static struct hoarding_record *find_or_add(struct master *master, struct agent *agent,
                                           struct user *user)
{
    LIST_EACH (record, &agent->allocation->hoarding_records, struct hoarding_record, link) {
        if (record->user == user)
            return record;
    }
    struct hoarding_record *record =
        NEW(struct hoarding_record, .user = user_acquire(master, user->name));
    list_append(&agent->allocation->hoarding_records, &record->link);
    return record;
}

static void destroy(struct master *master, struct hoarding_record *record)
{
    list_remove(&record->link);
    user_release(master, record->user);
    free(record);
}

static void add_time(struct master *master, struct hoarding_record *record, int64_t duration_ms)
{
    record->total_ms += duration_ms;
    record->noted_ms = master->timers.now_ms;
}

void hoarding_note_offer_end(struct master *master, const struct offer *offer)
{
    struct user *user = offer->framework_role->framework->user;
    int64_t age_ms = master->timers.now_ms - offer->made_ms;
    if (age_ms > 0)
        add_time(master, find_or_add(master, offer->agent, user), age_ms);
    user->has_wasted_offer |= age_ms >= YIELD_AFTER_MS;
}

/* Returns whether the record can be dropped, now that another user has launched on the agent. */
static bool is_obsolete(const struct master *master, const struct hoarding_record *record)
{
    if (record->total_ms < YIELD_AFTER_MS)
        return !record->has_earmarked ||
               master->timers.now_ms - record->earmarked_since_ms >= YIELD_FOR_MS;
    return master->timers.now_ms - record->noted_ms >= YIELD_FOR_MS;
}

void hoarding_note_use(struct master *master, struct agent *agent, struct user *user, bool has_rest)
{
    user->has_wasted_offer = false;
    LIST_EACH (record, &agent->allocation->hoarding_records, struct hoarding_record, link) {
        if (record->user == user && has_rest) {
            record->partly_used_ms += record->total_ms;
            record->total_ms = record->partly_used_ms >= YIELD_AFTER_USE_MS ? YIELD_AFTER_MS : 0;
        } else if (record->user == user || is_obsolete(master, record)) {
            destroy(master, record);
        }
    }
}

int64_t hoarding_note_earmark(struct master *master, struct agent *agent, struct user *user)
{
    struct hoarding_record *record = find_or_add(master, agent, user);
    if (!record->has_earmarked || record->released_at != agent->allocation->released_at) {
        record->has_earmarked = true;
        record->earmarked_since_ms = master->timers.now_ms;
        record->released_at = agent->allocation->released_at;
    }
    return master->timers.now_ms - record->earmarked_since_ms;
}

void hoarding_note_earmark_failed(struct master *master, struct agent *agent, struct user *user)
{
    add_time(master, find_or_add(master, agent, user), YIELD_AFTER_MS);
}

bool hoarding_mark_yielders(struct master *master, const struct agent *agent)
{
    bool any_yields = false;
    master->allocator->yield_mark++;
    LIST_EACH (record, &agent->allocation->hoarding_records, struct hoarding_record, link) {
        if (record->total_ms < YIELD_AFTER_MS)
            continue;
        record->user->yield_mark = master->allocator->yield_mark;
        any_yields = true;
    }
    return any_yields;
}

bool hoarding_user_yields(const struct master *master, const struct user *user)
{
    return user->yield_mark == master->allocator->yield_mark;
}

void hoarding_clear(struct master *master, struct agent *agent)
{
    LIST_DRAIN (record, &agent->allocation->hoarding_records, struct hoarding_record, link)
        destroy(master, record);
}
