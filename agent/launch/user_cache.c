#include "agent/launch/user_cache.h"

#include "agent/runtime/account.h"
#include "common/base/map.h"
#include "common/base/system.h"
#include "common/loop/worker.h"

enum { FRESH_MS = SECOND_MS, MAX_ACCOUNTS = 1000 };

struct lookup {
    int64_t asked_ms;
    struct user_account user; /* zeroed if the look-up failed */
};

struct account {
    char *name;
    struct lookup known;
    bool is_asking;
    struct lookup found; /* belongs to the worker while `is_asking` */
    struct work_item work;
    struct link link;
};

struct user_cache {
    struct worker *worker;
    struct map by_name;
    struct list all;
};

static void look_up(struct work_item *work)
{
    struct account *account = CONTAINER_OF(work, struct account, work);
    struct error left_to_the_shim;
    user_look_up(account->name, &account->found.user, &left_to_the_shim);
}

static void on_looked_up(struct work_item *work)
{
    struct account *account = CONTAINER_OF(work, struct account, work);
    user_account_free(&account->known.user);
    account->known = account->found;
    account->found = (struct lookup){ 0 };
    account->is_asking = false;
}

static struct account *find(struct user_cache *cache, const char *name)
{
    struct account *account = map_get(&cache->by_name, name);
    if (account || cache->all.count >= MAX_ACCOUNTS)
        return account;
    account = NEW(struct account, .name = xstrdup(name),
                  .work = { .run = look_up, .done = on_looked_up });
    map_put(&cache->by_name, account->name, account);
    list_append(&cache->all, &account->link);
    return account;
}

void user_cache_describe(struct user_cache *cache, const char *user, struct buf *packet)
{
    struct account *account = find(cache, user);
    if (!account)
        return;
    const struct lookup *known = &account->known;
    int64_t now_ms = clock_monotonic_ms();
    if (!account->is_asking && now_ms - known->asked_ms > FRESH_MS / 2) {
        account->is_asking = true;
        account->found.asked_ms = now_ms;
        worker_submit(cache->worker, &account->work);
    }
    if (known->user.name && now_ms - known->asked_ms <= FRESH_MS)
        account_describe(&known->user, packet);
}

struct user_cache *user_cache_create(struct event_base *base)
{
    return NEW(struct user_cache, .worker = worker_create(base));
}

void user_cache_destroy(struct user_cache *cache)
{
    worker_destroy(cache->worker);
    LIST_DRAIN (account, &cache->all, struct account, link) {
        list_remove(&account->link);
        user_account_free(&account->known.user);
        free(account->name);
        free(account);
    }
    map_free(&cache->by_name);
    free(cache);
}
