/* The simulator.
 *
 *   MEZZO_SIM_SEEDS=COUNT  run so many seeds
 *   MEZZO_SIM_FROM=N       begin at that seed, and leave out the scenarios
 *   MEZZO_SIM_EVERY=N      check the master's accounts after only every Nth change, for speed
 *   MEZZO_SIM_SEED=N       run only that seed, with a trace and the cores' log on stderr
 */
#include <limits.h>

#include "common/base/log.h"
#include "tests/sim/invariants.h"
#include "tests/sim/suites.h"
#include "tests/sim/world.h"

enum { DEFAULT_SEEDS = 300, EXIT_USAGE = 2 };

static int number_from(const char *variable, int fallback)
{
    const char *text = getenv(variable);
    if (!text)
        return fallback;
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number >= INT_MAX) {
        say("%s must be a number from 1 to %d, not '%s'", variable, INT_MAX - 1, text);
        exit(EXIT_USAGE);
    }
    return (int)number;
}

int main(void)
{
    int only_seed = number_from("MEZZO_SIM_SEED", 0);
    int seeds = number_from("MEZZO_SIM_SEEDS", DEFAULT_SEEDS);
    check_every = (unsigned)number_from("MEZZO_SIM_EVERY", 1);
    Suite *suite = suite_create("sim");
    log_set_level(LOG_LEVEL_NONE);
    if (only_seed) {
        world_enable_tracing();
        suite_add_tcase(suite, chaos_tests(only_seed, 1));
    } else if (getenv("MEZZO_SIM_FROM")) {
        suite_add_tcase(suite, chaos_tests(number_from("MEZZO_SIM_FROM", 1), seeds));
    } else {
        suite_add_tcase(suite, offer_scenarios());
        suite_add_tcase(suite, outage_scenarios());
        suite_add_tcase(suite, adoption_scenarios());
        suite_add_tcase(suite, silence_scenarios());
        suite_add_tcase(suite, blacklist_scenarios());
        suite_add_tcase(suite, long_scenarios());
        suite_add_tcase(suite, replay_tests());
        suite_add_tcase(suite, chaos_tests(1, seeds));
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
