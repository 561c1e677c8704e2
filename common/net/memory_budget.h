/* Limits the memory that requests and frames take while they arrive, and until they are answered.
 * Each user has an allowance that nobody else can use up; beyond that, all draw on one budget.
 * Zeroed structs are ready for use. */
#pragma once

#include "common/base/error.h"
#include "common/base/map.h"

struct memory_budget {
    struct map accounts; /* by the name of each user who has a charge */
    size_t bytes;
};

/* What one connection has taken from the budget. */
struct budget_charge {
    struct budget_account *account;
    size_t bytes;
};

/* How many of the largest inputs the daemon's memory limit must hold. The rest is for decoding,
 * and for the core's copies. A frame is copied once more than a body is. */
enum { BODIES_IN_THE_MEMORY_LIMIT = 4, FRAMES_IN_THE_MEMORY_LIMIT = 8 };

/* Refuses an input that a daemon with a limit on its memory could not handle. `parts` is one of
 * the two above. */
int memory_budget_check_size(size_t size, size_t parts, struct error *err);
/* Returns the overhead (see pb_decode) that there is room for beside an input of that size. */
size_t memory_budget_room_for_overhead(size_t size);
/* Raises the charge to `size` or, if there is no room, releases it and returns false. `largest` is
 * the configured limit on one input, from which allowance and budget follow. */
bool memory_budget_charge(struct memory_budget *budget, struct budget_charge *charge,
                          const char *user, size_t size, int64_t largest);
bool memory_budget_is_within_allowance(const struct budget_charge *charge, int64_t largest);
void memory_budget_release(struct memory_budget *budget, struct budget_charge *charge);
/* Call it once every charge has been released. */
void memory_budget_free(struct memory_budget *budget);
