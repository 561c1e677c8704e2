#include "agent/launch/accounts.h"

#include <grp.h>
#include <pwd.h>

#include "agent/shim/packet.h"
#include "common/base/map.h"
#include "common/base/system.h"
#include "common/base/units.h"
#include "common/net/worker.h"

enum { FRESH_MS = SECOND_MS, MAX_ACCOUNTS = 1000, MAX_GROUPS = 1024, ENTRY_SIZE = 16 * KIB };

struct facts {
    int64_t asked_ms;
    char *home; /* NULL if the look-up failed */
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

struct account {
    char *name;
    struct facts known;
    bool is_asking;
    struct facts found; /* the worker's meanwhile */
    struct job job;
    struct link link;
};

struct accounts {
    struct worker *worker;
    struct map by_name;
    struct list all;
};

static void forget(struct facts *facts)
{
    free(facts->home);
    free(facts->groups);
    *facts = (struct facts){ 0 };
}

static void look_up(struct job *job)
{
    struct account *account = CONTAINER_OF(job, struct account, job);
    struct facts *facts = &account->found;
    char space[ENTRY_SIZE];
    gid_t groups[MAX_GROUPS];
    struct passwd entry;
    struct passwd *user = NULL;
    facts->group_count = MAX_GROUPS;
    getpwnam_r(account->name, &entry, space, sizeof(space), &user);
    if (!user || strcmp(user->pw_name, account->name) != 0 ||
        getgrouplist(user->pw_name, user->pw_gid, groups, &facts->group_count) < 0)
        return;
    facts->home = xstrdup(user->pw_dir);
    facts->uid = user->pw_uid;
    facts->gid = user->pw_gid;
    facts->groups = xmemdup(groups, (size_t)facts->group_count * sizeof(*groups));
}

static void on_looked_up(struct job *job)
{
    struct account *account = CONTAINER_OF(job, struct account, job);
    forget(&account->known);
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
    if (!facts->home || now_ms - facts->asked_ms > FRESH_MS)
        return;
    packet_add(packet, "home", "%s", facts->home);
    packet_add(packet, "uid", "%u", facts->uid);
    packet_add(packet, "gid", "%u", facts->gid);
    for (int i = 0; i < facts->group_count; i++)
        packet_add(packet, "member_of", "%u", facts->groups[i]);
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
        forget(&account->known);
        free(account->name);
        free(account);
    }
    map_free(&accounts->by_name);
    free(accounts);
}
