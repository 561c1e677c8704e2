#include "common/net/memory_budget.h"

#include <assert.h>

#include "common/base/memory_limit.h"
#include "common/base/units.h"

enum {
    ALWAYS_TAKEN = 16 * KIB, /* about what the connection itself costs */
    ALLOWANCES_IN_THE_BUDGET = 16,
    INPUTS_IN_THE_BUDGET = 2
};

struct budget_account {
    char *name;
    size_t bytes;
};

static size_t budget_size(int64_t largest)
{
    size_t possible = memory_limit() / BODIES_IN_THE_MEMORY_LIMIT;
    return MIN(INPUTS_IN_THE_BUDGET * (size_t)largest, possible);
}

int memory_budget_check_size(size_t size, size_t parts, struct error *err)
{
    if (size <= ALWAYS_TAKEN || size <= memory_limit() / parts)
        return 0;
    return error_set(err,
                     "it is larger than %s, which is 1/%zu of the memory that this daemon may use",
                     format_size((int64_t)(memory_limit() / parts)).text, parts);
}

/* A decoded call, its strings included, gets three eighths of the memory. */
size_t memory_budget_room_for_overhead(size_t size)
{
    size_t room = memory_limit() / 8 * 3;
    return room - MIN(size, room);
}

static struct budget_account *open_account(struct memory_budget *budget, const char *name)
{
    struct budget_account *account = map_get(&budget->accounts, name);
    if (!account) {
        account = NEW(struct budget_account, .name = xstrdup(name));
        map_put(&budget->accounts, account->name, account);
    }
    return account;
}

bool memory_budget_is_within_allowance(const struct budget_charge *charge, int64_t largest)
{
    return !charge->account ||
           charge->account->bytes <= budget_size(largest) / ALLOWANCES_IN_THE_BUDGET;
}

bool memory_budget_charge(struct memory_budget *budget, struct budget_charge *charge,
                          const char *user, size_t size, int64_t largest)
{
    if (size <= MAX(charge->bytes, (size_t)ALWAYS_TAKEN))
        return true;
    if (!charge->account)
        charge->account = open_account(budget, user);
    charge->account->bytes += size - charge->bytes;
    budget->bytes += size - charge->bytes;
    charge->bytes = size;
    /* A call can be larger than the budget once it is decoded, and alone it is still taken. */
    if (budget->bytes == size || memory_budget_is_within_allowance(charge, largest) ||
        budget->bytes <= budget_size(largest))
        return true;
    /* The charge is released at once, or the next input in this turn of the loop would be refused
     * as well. */
    memory_budget_release(budget, charge);
    return false;
}

void memory_budget_release(struct memory_budget *budget, struct budget_charge *charge)
{
    struct budget_account *account = charge->account;
    if (!account)
        return;
    assert(charge->bytes <= account->bytes && account->bytes <= budget->bytes);
    budget->bytes -= charge->bytes;
    account->bytes -= charge->bytes;
    *charge = (struct budget_charge){ 0 };
    if (account->bytes)
        return;
    map_remove(&budget->accounts, account->name);
    free(account->name);
    free(account);
}

void memory_budget_free(struct memory_budget *budget)
{
    map_free(&budget->accounts);
}
