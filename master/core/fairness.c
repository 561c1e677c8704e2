#include "master/core/fairness.h"

enum { DECLINES_TO_GO_LAST = 3 };

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare(const struct framework *a, const struct framework *b)
{
    int order = ORDER(a->declines == DECLINES_TO_GO_LAST, b->declines == DECLINES_TO_GO_LAST);
    if (!order)
        order = ORDER(a->share, b->share);
    if (!order)
        order = ORDER(a->allocations, b->allocations);
    return order ? order : strcmp(a->id, b->id);
}

static int compare_entries(const void *a, const void *b)
{
    return compare(*(struct framework *const *)a, *(struct framework *const *)b);
}

static size_t rank_of(const struct master *master, const struct framework *framework)
{
    size_t low = 0;
    size_t high = master->ranked_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(master->ranking[middle], framework) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whatever decides a framework's place may change only between these two. */
static void take_out(struct master *master, struct framework *framework)
{
    if (!framework->ranked)
        return;
    size_t at = rank_of(master, framework);
    memmove(&master->ranking[at], &master->ranking[at + 1],
            (--master->ranked_count - at) * sizeof(struct framework *));
}

static void put_back(struct master *master, struct framework *framework)
{
    if (!framework->ranked)
        return;
    framework->share = fairness_share(master, framework);
    size_t at = rank_of(master, framework);
    memmove(&master->ranking[at + 1], &master->ranking[at],
            (master->ranked_count++ - at) * sizeof(struct framework *));
    master->ranking[at] = framework;
}

double fairness_share(const struct master *master, const struct framework *framework)
{
    const struct resources *accounts[] = { &framework->used, &framework->offered };
    double share = 0;
    for (size_t i = 0; i < COUNT_OF(accounts); i++) {
        for (size_t j = 0; j < accounts[i]->count; j++) {
            const char *name = accounts[i]->items[j].kind->name;
            double held = (double)resources_amount(&framework->used, name) +
                          (double)resources_amount(&framework->offered, name);
            int64_t total = resources_amount(&master->capacity, name);
            if (total)
                share = MAX(share, held / (double)total);
        }
    }
    return share;
}

static void change(struct resources *account, const struct resources *resources,
                   enum direction direction)
{
    if (direction == ACQUIRE)
        resources_add_scalars(account, resources);
    else
        resources_subtract(account, resources);
}

void fairness_change_capacity(struct master *master, const struct resources *resources,
                              enum direction direction)
{
    change(&master->capacity, resources, direction);
    master->ranking_stale = true;
}

void fairness_charge(struct master *master, struct framework *framework, struct resources *account,
                     const struct resources *resources, enum direction direction)
{
    take_out(master, framework);
    change(account, resources, direction);
    framework->allocations += account == &framework->offered && direction == ACQUIRE;
    put_back(master, framework);
}

void fairness_set_ranked(struct master *master, struct framework *framework, bool ranked)
{
    take_out(master, framework);
    framework->ranked = ranked;
    if (ranked)
        master->ranking =
            xreallocarray(master->ranking, master->ranked_count + 1, sizeof(struct framework *));
    put_back(master, framework);
}

static void set_declines(struct master *master, struct framework *framework, unsigned declines)
{
    if (framework->declines == declines)
        return;
    take_out(master, framework);
    framework->declines = declines;
    put_back(master, framework);
}

void fairness_note_decline(struct master *master, struct framework *framework)
{
    set_declines(master, framework, MIN(framework->declines + 1, (unsigned)DECLINES_TO_GO_LAST));
}

void fairness_forgive_declines(struct master *master, struct framework *framework)
{
    set_declines(master, framework, 0);
}

void fairness_refresh(struct master *master)
{
    if (!master->ranking_stale || !master->ranked_count)
        return;
    master->ranking_stale = false;
    for (size_t i = 0; i < master->ranked_count; i++)
        master->ranking[i]->share = fairness_share(master, master->ranking[i]);
    qsort(master->ranking, master->ranked_count, sizeof(struct framework *), compare_entries);
}
