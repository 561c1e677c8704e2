/* The test cases that main.c runs. */
#pragma once

#include <check.h>

enum { TEST_TIMEOUT_S = 60 };

/* Makes one test for each seed, whose number Check prints even if the test crashes. */
TCase *chaos_tests(int first_seed, int count);
TCase *replay_tests(void);
TCase *blacklist_scenarios(void);
TCase *long_scenarios(void);
TCase *adoption_scenarios(void);
TCase *offer_scenarios(void);
TCase *silence_scenarios(void);
TCase *outage_scenarios(void);
