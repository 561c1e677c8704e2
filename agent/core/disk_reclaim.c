#include "agent/core/disk_reclaim.h"

#include <assert.h>

#include "common/base/units.h"

/* The ranks are in the order in which they are reclaimed. Those from FINISHED_LOGS on are taken
 * user by user. */
enum rank { KILLED, CACHE, COPIED_LOGS, OLD, FINISHED_LOGS, FINISHED, RUNNING_LOGS, RUNNING };
enum { RANKS = RUNNING + 1 };

struct candidate {
    size_t holding;
    int64_t amount;
    int64_t priority; /* the highest goes first */
};

struct queue {
    struct candidate *items;
    size_t count;
    size_t next;
    int64_t amount; /* of those that are left */
};

struct account {
    uint32_t user;
    int64_t amount;
    int64_t request;
    int64_t overfill;  /* of volumes, beyond their sizes */
    int64_t open_logs; /* of its running tasks that are over their requests */
    struct queue queues[RANKS];
};

struct planner {
    struct room room;
    const struct holding *holdings;
    struct arena *arena;
    struct queue shared[FINISHED_LOGS];
    struct account *accounts;
    size_t account_count;
    struct disk_reclaim_plan plan;
};

int64_t disk_reclaim_least_gain(struct room room)
{
    return MAX(MIN(room.reserve / 4, (int64_t)256 * MIB), 1);
}

static int64_t wanted_room(struct room room)
{
    return MAX(room.headroom, room.reserve + disk_reclaim_least_gain(room));
}

bool disk_reclaim_is_needed(struct room room)
{
    return room.size && room.free < wanted_room(room);
}

/* ---- Accounts and their queues */

static struct account *account_of(struct planner *planner, uint32_t user)
{
    for (size_t i = 0; i < planner->account_count; i++) {
        if (planner->accounts[i].user == user)
            return &planner->accounts[i];
    }
    ARENA_APPEND(planner->arena, planner->accounts, planner->account_count,
                 ((struct account){ .user = user }));
    return &planner->accounts[planner->account_count - 1];
}

static void enqueue(struct planner *planner, enum rank rank, struct candidate candidate)
{
    struct account *account = account_of(planner, planner->holdings[candidate.holding].user);
    struct queue *queue = rank < FINISHED_LOGS ? &planner->shared[rank] : &account->queues[rank];
    ARENA_APPEND(planner->arena, queue->items, queue->count, candidate);
    queue->amount += candidate.amount;
}

static void add_sandbox(struct planner *planner, size_t index)
{
    const struct holding *holding = &planner->holdings[index];
    bool is_running = holding->kind == HOLDING_RUNNING;
    int64_t rest = holding->amount - holding->logs;
    enum rank logs_rank = is_running ? RUNNING_LOGS : FINISHED_LOGS;
    if (holding->logs)
        enqueue(planner, holding->logs_are_copies ? COPIED_LOGS : logs_rank,
                (struct candidate){
                    .holding = index, .amount = holding->logs, .priority = holding->logs });
    if (rest <= holding->request)
        return;
    enqueue(planner, is_running ? RUNNING : FINISHED,
            (struct candidate){ .holding = index,
                                .amount = rest,
                                .priority = rest - holding->open_logs - holding->request });
    if (is_running)
        account_of(planner, holding->user)->open_logs += holding->open_logs;
}

static void add_holding(struct planner *planner, size_t index)
{
    const struct holding *holding = &planner->holdings[index];
    struct candidate whole = { .holding = index,
                               .amount = holding->amount,
                               .priority = holding->age_ms };
    if (holding->was_killed && holding->kind == HOLDING_RUNNING) {
        planner->room.free += holding->amount;
        return;
    }
    if (holding->kind == HOLDING_CACHE) {
        enqueue(planner, CACHE, whole);
        return;
    }
    struct account *account = account_of(planner, holding->user);
    account->amount += holding->amount;
    if (holding->kind == HOLDING_KEPT) {
        /* Room that is left in a volume is no allowance for sandboxes. */
        account->request += MIN(holding->request, holding->amount);
        account->overfill += holding->request ? MAX(holding->amount - holding->request, 0) : 0;
    } else if (holding->kind == HOLDING_FINISHED && holding->was_killed) {
        enqueue(planner, KILLED, whole);
    } else if (holding->kind == HOLDING_FINISHED && holding->age_ms > FRESH_MS) {
        enqueue(planner, OLD, whole);
    } else {
        account->request += holding->request;
        add_sandbox(planner, index);
    }
}

static int highest_first(const void *a, const void *b)
{
    const struct candidate *x = a;
    const struct candidate *y = b;
    if (x->priority != y->priority)
        return x->priority < y->priority ? 1 : -1;
    if (x->holding != y->holding)
        return x->holding < y->holding ? -1 : 1;
    return 0;
}

static void sort_queues(struct queue *queues, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (queues[i].count)
            qsort(queues[i].items, queues[i].count, sizeof(struct candidate), highest_first);
    }
}

/* ---- Steps */

static void take(struct planner *planner, struct queue *queue, enum rank rank, int64_t until_free)
{
    assert(queue->next < queue->count);
    struct candidate *candidate = &queue->items[queue->next];
    const struct holding *holding = &planner->holdings[candidate->holding];
    struct account *account = account_of(planner, holding->user);
    struct disk_reclaim_step step = { .action = rank == RUNNING ? RECLAIM_KILL : RECLAIM_REMOVE,
                                      .holding = candidate->holding,
                                      .until_free = until_free,
                                      .user_amount = account->amount,
                                      .user_request = account->request };
    int64_t taken = candidate->amount;
    if (rank == COPIED_LOGS || rank == FINISHED_LOGS || rank == RUNNING_LOGS) {
        step.action = RECLAIM_TRIM;
        taken = MIN(taken, until_free - planner->room.free);
    }
    ARENA_APPEND(planner->arena, planner->plan.steps, planner->plan.count, step);
    planner->room.free += taken;
    if (rank != CACHE)
        account->amount -= taken;
    if (rank == RUNNING) {
        account->request -= holding->request;
        account->open_logs -= holding->open_logs;
    }
    queue->amount -= taken;
    candidate->amount -= taken;
    if (!candidate->amount)
        queue->next++;
}

static int64_t excess(const struct account *account)
{
    return account->amount - account->request;
}

/* Sandboxes and tasks count by their sum, so that splitting gains a user nothing. */
static int64_t available(const struct planner *planner, const struct account *account,
                         enum rank rank)
{
    int64_t amount = account->queues[rank].amount;
    if (rank == FINISHED_LOGS || rank == RUNNING_LOGS)
        return amount;
    if (rank == RUNNING && excess(account) <= 0)
        return 0;
    /* A task that only prints waits for the disk, unless its user holds enough to be the cause. */
    if (rank == RUNNING && excess(account) < wanted_room(planner->room))
        amount -= account->open_logs;
    return amount >= disk_reclaim_least_gain(planner->room) ? amount : 0;
}

static int64_t all_available(const struct planner *planner, const struct account *account)
{
    int64_t sum = 0;
    for (enum rank rank = FINISHED_LOGS; rank <= RUNNING; rank++)
        sum += available(planner, account, rank);
    return sum;
}

struct user_ranking {
    struct account *furthest;
    struct account *furthest_able; /* of those who have something to give; may be NULL */
    int64_t amount;
    int64_t available;
};

static struct user_ranking compare_users(const struct planner *planner)
{
    struct user_ranking all = { 0 };
    for (size_t i = 0; i < planner->account_count; i++) {
        struct account *account = &planner->accounts[i];
        int64_t own = all_available(planner, account);
        all.amount += account->amount;
        all.available += own;
        if (!all.furthest || excess(account) > excess(all.furthest))
            all.furthest = account;
        if (own && (!all.furthest_able || excess(account) > excess(all.furthest_able)))
            all.furthest_able = account;
    }
    return all;
}

/* A user with a small part of a disk that is mostly not the agent's has not caused the shortage. */
static bool has_caused_shortage(struct room room, struct user_ranking all)
{
    int64_t foreign = room.size - room.free - all.amount;
    return all.furthest_able == all.furthest && excess(all.furthest) > 0 &&
           (all.amount > foreign || excess(all.furthest) >= wanted_room(room));
}

/* Returns false if nothing more is to be taken. */
static bool take_from_user(struct planner *planner)
{
    struct room room = planner->room;
    struct user_ranking all = compare_users(planner);
    struct account *account = all.furthest_able;
    bool is_full = room.free < room.reserve;
    if (!account || room.free + all.available < (is_full ? room.reserve : wanted_room(room)))
        return false;
    /* Whatever others gave up would go into that volume too. */
    if (account != all.furthest && all.furthest->overfill >= wanted_room(room))
        return false;
    bool is_cause = has_caused_shortage(room, all);
    enum rank rank = FINISHED_LOGS;
    while (!available(planner, account, rank))
        rank++;
    if (!is_full && (!is_cause || rank == RUNNING))
        return false;
    int64_t until_free =
        is_cause ? wanted_room(room) : room.reserve + disk_reclaim_least_gain(room);
    take(planner, &account->queues[rank], rank, rank == RUNNING ? room.reserve : until_free);
    return true;
}

struct disk_reclaim_plan disk_reclaim_plan(struct room room, const struct holding *holdings,
                                           size_t count, struct arena *arena)
{
    struct planner planner = { .room = room, .holdings = holdings, .arena = arena };
    for (size_t i = 0; i < count; i++)
        add_holding(&planner, i);
    sort_queues(planner.shared, COUNT_OF(planner.shared));
    for (size_t i = 0; i < planner.account_count; i++)
        sort_queues(planner.accounts[i].queues, RANKS);

    for (enum rank rank = KILLED; rank < FINISHED_LOGS; rank++) {
        struct queue *queue = &planner.shared[rank];
        while (queue->next < queue->count &&
               (rank == KILLED || disk_reclaim_is_needed(planner.room)))
            take(&planner, queue, rank, rank == KILLED ? INT64_MAX : wanted_room(room));
    }
    while (disk_reclaim_is_needed(planner.room) && take_from_user(&planner))
        continue;
    return planner.plan;
}
