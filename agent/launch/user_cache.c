#include "agent/launch/user_cache.h"

#include "agent/runtime/account.h"
#include "common/base/map.h"
#include "common/base/system.h"
#include "common/loop/worker.h"

enum { FRESH_MS = SECOND_MS, MAX_ACCOUNTS = 1000 };

struct facts {
    int64_t asked_ms;
    struct user_account user; /* zeroed if the look-up failed */
};

struct account {
    char *name;
    struct facts known;
    bool is_asking;
    struct facts found; /* the worker's meanwhile */
    struct work_item job;
    struct link link;
};

struct accounts {
    struct worker *worker;
    struct map by_name;
    struct list all;
};

static void look_up(struct work_item *job)
{
    struct account *account = CONTAINER_OF(job, struct account, job);
    struct error left_to_the_shim;
    user_look_up(account->name, &account->found.user, &left_to_the_shim);
}

static void on_looked_up(struct work_item *job)
{
    struct account *account = CONTAINER_OF(job, struct account, job);
    user_account_free(&account->known.user);
    account->known = account->found;
    account->found = (struct facts){ 0 };
    account->is_asking = false;
}

static struct account *find(struct accounts *accounts, const char *name)
{
    struct account *account = map_get(&accounts->by_name, name);
    if (account || accounts->all.count >= MAX_ACCOUNTS)
        return account;
    account = NEW(struct account, xstrdup(name), .job = { look_up, on_looked_up });
    map_put(&accounts->by_name, account->name, account);
    list_append(&accounts->all, &account->link);
    return account;
}

void accounts_describe(struct accounts *accounts, const char *user, struct buf *packet)
{
    struct account *account = find(accounts, user);
    if (!account)
        return;
    const struct facts *facts = &account->known;
    int64_t now_ms = clock_monotonic_ms();
    if (!account->is_asking && now_ms - facts->asked_ms > FRESH_MS / 2) {
        account->is_asking = true;
        account->found.asked_ms = now_ms;
        worker_submit(accounts->worker, &account->job);
    }
    if (facts->user.name && now_ms - facts->asked_ms <= FRESH_MS)
        account_describe(&facts->user, packet);
}

struct accounts *accounts_create(struct event_base *base)
{
    return NEW(struct accounts, worker_create(base));
}

void accounts_destroy(struct accounts *accounts)
{
    worker_destroy(accounts->worker);
    LIST_DRAIN (account, &accounts->all, struct account, link) {
        list_remove(&account->link);
        user_account_free(&account->known.user);
        free(account->name);
        free(account);
    }
    map_free(&accounts->by_name);
    free(accounts);
}
