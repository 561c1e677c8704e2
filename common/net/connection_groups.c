#include "common/net/connection_groups.h"

enum { NAMED_HOLDERS = 3 };

struct holder {
    char *name;
    struct holders *holders;
    struct list idle;
    struct list busy;
    struct link link;
};

static size_t size_of(const struct holder *holder)
{
    return holder ? holder->idle.count + holder->busy.count : 0;
}

void holders_add(struct holders *holders, const char *name, struct holding *holding)
{
    holding_release(holding);
    struct holder *holder = map_get(&holders->by_name, name);
    if (!holder) {
        holder = NEW(struct holder, .name = xstrdup(name), .holders = holders);
        map_put(&holders->by_name, holder->name, holder);
        list_append(&holders->all, &holder->link);
    }
    holding->holder = holder;
    list_append(&holder->busy, &holding->link);
    holders->connections++;
}

void holding_release(struct holding *holding)
{
    struct holder *holder = holding->holder;
    if (!holder)
        return;
    holding->holder = NULL;
    list_remove(&holding->link);
    holder->holders->connections--;
    if (size_of(holder))
        return;
    map_remove(&holder->holders->by_name, holder->name);
    list_remove(&holder->link);
    free(holder->name);
    free(holder);
}

bool holding_is_idle(const struct holding *holding)
{
    return holding->holder && holding->link.list == &holding->holder->idle;
}

void holding_set_idle(struct holding *holding, bool is_idle)
{
    struct holder *holder = holding->holder;
    if (holder && is_idle != holding_is_idle(holding))
        list_append(is_idle ? &holder->idle : &holder->busy, &holding->link);
}

bool holders_include(const struct holders *holders, const char *name, const struct holding *holding)
{
    return holding->holder && holding->holder == map_get(&holders->by_name, name);
}

size_t holders_count(const struct holders *holders, const char *name)
{
    return size_of(map_get(&holders->by_name, name));
}

/* Fills `largest` in descending order. Places that are left over stay NULL. */
static void rank(const struct holders *holders, const struct holder **largest, size_t places)
{
    LIST_EACH (holder, &holders->all, const struct holder, link) {
        for (size_t i = places; i > 0 && size_of(holder) > size_of(largest[i - 1]); i--) {
            if (i < places)
                largest[i] = largest[i - 1];
            largest[i - 1] = holder;
        }
    }
}

struct holding *holders_pick(const struct holders *holders, size_t above)
{
    const struct holder *largest = NULL;
    rank(holders, &largest, 1);
    if (!largest || size_of(largest) <= above)
        return NULL;
    return LINK_OWNER(largest->idle.count ? largest->idle.first : largest->busy.last,
                      struct holding, link);
}

void holders_describe(const struct holders *holders, struct buf *out)
{
    const struct holder *largest[NAMED_HOLDERS] = { 0 };
    rank(holders, largest, NAMED_HOLDERS);
    for (size_t i = 0; i < NAMED_HOLDERS && largest[i]; i++)
        buf_printf(out, "%s%s has %zu", i ? ", " : "", largest[i]->name, size_of(largest[i]));
    if (holders->all.count > NAMED_HOLDERS)
        buf_puts(out, ", and others fewer");
}

void holders_free(struct holders *holders)
{
    map_free(&holders->by_name);
}
