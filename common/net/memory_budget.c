#include "common/net/memory_budget.h"

#include "common/base/memory_limit.h"
#include "common/base/units.h"

enum {
    ALWAYS_TAKEN = 16 * KIB, /* which is about what the connection itself costs */
    ALLOWANCES_IN_THE_BUDGET = 16,
    INPUTS_IN_THE_BUDGET = 2
};

struct account {
    char *name;
    size_t bytes;
};

static size_t budget_size(int64_t largest)
{
    size_t possible = memory_limit() / BODIES_IN_THE_MEMORY_LIMIT;
    return MIN(INPUTS_IN_THE_BUDGET * (size_t)largest, possible);
}

int budget_check_size(size_t size, size_t parts, struct error *err)
{
    if (size <= ALWAYS_TAKEN || size <= memory_limit() / parts)
        return 0;
    return error_set(err,
                     "it is larger than %s, which is 1/%zu of the memory that this daemon may use",
                     format_size((int64_t)(memory_limit() / parts)).text, parts);
}

/* A decoded call, its strings included, gets three eighths of the memory. */
size_t budget_room_for_overhead(size_t size)
{
    size_t room = memory_limit() / 8 * 3;
    return room - MIN(size, room);
}

static struct account *open_account(struct budget *budget, const char *name)
{
    struct account *account = map_get(&budget->accounts, name);
    if (!account) {
        account = NEW(struct account, .name = xstrdup(name));
        map_put(&budget->accounts, account->name, account);
    }
    return account;
}

bool budget_is_within_allowance(const struct reservation *reservation, int64_t largest)
{
    return !reservation->account ||
           reservation->account->bytes <= budget_size(largest) / ALLOWANCES_IN_THE_BUDGET;
}

bool budget_reserve(struct budget *budget, struct reservation *reservation, const char *caller,
                    size_t size, int64_t largest)
{
    if (size <= MAX(reservation->bytes, (size_t)ALWAYS_TAKEN))
        return true;
    if (!reservation->account)
        reservation->account = open_account(budget, caller);
    reservation->account->bytes += size - reservation->bytes;
    budget->bytes += size - reservation->bytes;
    reservation->bytes = size;
    /* A call can be larger than the budget once it is decoded, and alone it is still taken. */
    if (budget->bytes == size || budget_is_within_allowance(reservation, largest) ||
        budget->bytes <= budget_size(largest))
        return true;
    /* At once, or the next to arrive in this turn of the loop would be refused as well. */
    budget_release(budget, reservation);
    return false;
}

void budget_release(struct budget *budget, struct reservation *reservation)
{
    struct account *account = reservation->account;
    if (!account)
        return;
    budget->bytes -= reservation->bytes;
    account->bytes -= reservation->bytes;
    *reservation = (struct reservation){ 0 };
    if (account->bytes)
        return;
    map_remove(&budget->accounts, account->name);
    free(account->name);
    free(account);
}

void budget_free(struct budget *budget)
{
    map_free(&budget->accounts);
}
