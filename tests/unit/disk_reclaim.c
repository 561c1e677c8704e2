#include "agent/core/disk_reclaim.h"

#include "tests/unit/unit.h"

enum { ALICE = 1, BOB, CAROL };
enum { MAX_HOLDINGS = 8 };

#define CACHE(...)                                 \
    {                                              \
        .kind = HOLDING_CACHE, .user = __VA_ARGS__ \
    }
#define DONE(...)                                     \
    {                                                 \
        .kind = HOLDING_FINISHED, .user = __VA_ARGS__ \
    }
#define LIVE(...)                                    \
    {                                                \
        .kind = HOLDING_RUNNING, .user = __VA_ARGS__ \
    }
#define KEPT(...)                                 \
    {                                             \
        .kind = HOLDING_KEPT, .user = __VA_ARGS__ \
    }

/* The disk holds 10,000. It is full under 200, should have 1,000 free, and the least gain is 50. A
 * row has what is free, each holding's user and amount, and the steps with their holdings' indexes.
 */
static const struct {
    const char *name;
    int64_t free;
    struct holding holdings[MAX_HOLDINGS];
    const char *want;
} cases[] = {
    { "there is room", 1000, { CACHE(BOB, 500), DONE(ALICE, 8500) }, "" },
    { "a running task shields the results of others",
      800,
      { LIVE(ALICE, 9000), DONE(BOB, 200) },
      "" },
    { "caches, then the oldest, and no more than is needed",
      800,
      { DONE(ALICE, 8000), DONE(BOB, 90, .age_ms = FRESH_MS + 1),
        DONE(BOB, 90, .age_ms = FRESH_MS + 3), DONE(BOB, 90, .age_ms = FRESH_MS + 2),
        CACHE(BOB, 90) },
      "remove 4, remove 2, remove 3" },
    { "the largest sandbox of the furthest user",
      800,
      { DONE(BOB, 4000), DONE(ALICE, 2000), DONE(ALICE, 3000) },
      "remove 2" },
    { "a request is taken off",
      800,
      { DONE(BOB, 3000), DONE(ALICE, 1000), LIVE(ALICE, 5000, .request = 5000) },
      "remove 0" },
    { "finished sandboxes go before a kill",
      0,
      { LIVE(ALICE, 9000), DONE(ALICE, 300), DONE(BOB, 700) },
      "remove 1" },
    { "a kill comes before the results of others",
      0,
      { LIVE(ALICE, 9000), DONE(ALICE, 100), DONE(BOB, 900) },
      "remove 1, kill 0" },
    { "the task furthest over its own request",
      0,
      { LIVE(ALICE, 6000, .request = 5900), LIVE(ALICE, 4000) },
      "kill 1" },
    { "no task within its request", 0, { LIVE(ALICE, 5000, .request = 5000) }, "" },
    { "logs go before a kill", 100, { LIVE(ALICE, 9900, .logs = 9000) }, "trim 0" },
    { "logs go before their finished sandbox", 500, { DONE(ALICE, 9500, .logs = 9000) }, "trim 0" },
    { "the logs of others outlast the furthest user's task",
      0,
      { LIVE(ALICE, 7000), LIVE(BOB, 3000, .logs = 2500) },
      "kill 0" },
    { "a second copy goes before results",
      800,
      { DONE(ALICE, 8000), LIVE(BOB, 1200, .logs = 600, .logs_are_copies = true) },
      "trim 1" },
    { "splitting gains nothing",
      150,
      { LIVE(ALICE, 45), LIVE(ALICE, 45), LIVE(ALICE, 45), LIVE(ALICE, 45), LIVE(BOB, 100) },
      "kill 0, kill 1" },
    { "foreign files cost small users nothing", 190, { DONE(ALICE, 40), LIVE(BOB, 40) }, "" },
    { "foreign files cost nobody anything before the disk is full", 900, { DONE(ALICE, 500) }, "" },
    { "a large user beside foreign files", 900, { DONE(ALICE, 4000) }, "remove 0" },
    { "nothing goes if the disk would stay full", 0, { KEPT(ALICE, 9900), LIVE(BOB, 100) }, "" },
    { "a volume counts against its user",
      800,
      { KEPT(ALICE, 5000), DONE(ALICE, 300), DONE(BOB, 3900) },
      "remove 1" },
    { "a volume within its size does not",
      800,
      { KEPT(ALICE, 5000, .request = 9000), DONE(ALICE, 300), DONE(BOB, 3900) },
      "remove 2" },
    { "a volume shields others until the disk is full",
      800,
      { KEPT(ALICE, 7000), DONE(BOB, 2200) },
      "" },
    { "then the next user gives way",
      0,
      { KEPT(ALICE, 7000), DONE(BOB, 1000), DONE(CAROL, 2000) },
      "remove 2" },
    { "but not for a volume that has outgrown its size",
      190,
      { KEPT(ALICE, 8000, .request = 10), DONE(BOB, 900), LIVE(BOB, 900) },
      "" },
    { "a task that only prints waits", 190, { LIVE(BOB, 500, .open_logs = 500) }, "" },
    { "unless its user is the cause",
      190,
      { LIVE(BOB, 600, .open_logs = 600), LIVE(BOB, 600, .open_logs = 600) },
      "kill 0" },
    { "a task that is being killed is waited for",
      0,
      { LIVE(ALICE, 6000, .was_killed = true), LIVE(ALICE, 2000), DONE(BOB, 2000) },
      "" },
    { "its sandbox goes in any case", 5000, { DONE(ALICE, 10, .was_killed = true) }, "remove 0" },
};

TEST_ROWS(what_is_reclaimed, cases)
{
    static const char *const verbs[] = {
        [RECLAIM_REMOVE] = "remove", [RECLAIM_TRIM] = "trim", [RECLAIM_KILL] = "kill"
    };
    struct room room = { .size = 10000, .free = cases[_i].free, .reserve = 200, .headroom = 1000 };
    size_t count = 0;
    while (count < MAX_HOLDINGS && cases[_i].holdings[count].user)
        count++;
    struct disk_reclaim_plan plan = disk_reclaim_plan(room, cases[_i].holdings, count, &scratch);
    AUTO_BUF struct buf got = { 0 };
    for (size_t i = 0; i < plan.count; i++) {
        buf_separate(&got, ", ");
        buf_printf(&got, "%s %zu", verbs[plan.steps[i].action], plan.steps[i].holding);
    }
    expect_outcome(cases[_i].name, buf_text(&got), cases[_i].want);
}
