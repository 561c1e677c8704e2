/* Who is offered what, and when. */
#include "tests/sim/scenarios/scenario.h"

static const struct {
    const char *first_holds;
    const char *second_holds;
    bool first_is_next;
} shares[] = {
    { "cpus:1;mem:128", "cpus:2;mem:128", true },
    { "cpus:2;mem:128", "cpus:1;mem:128", false },
    { "cpus:0.5;mem:2048", "cpus:1.5;mem:128", false },
    { "cpus:1;mem:1024", "cpus:0.1;mem:1100", true },
};

START_TEST(the_smallest_dominant_share_goes_first)
{
    scene_begin(PLAIN, 0);
    struct scheduler *second = join();
    launch(scene.first, shares[_i].first_holds, ENDLESS_MS);
    launch(second, shares[_i].second_holds, ENDLESS_MS);
    ck_assert_uint_eq(scene.first->offers.count, shares[_i].first_is_next);
    ck_assert_uint_eq(second->offers.count, !shares[_i].first_is_next);
}
END_TEST

START_TEST(a_decline_filters_for_5_seconds_by_default)
{
    scene_begin(PLAIN, 0);
    decline(scene.first, NO_FILTER_GIVEN);
    ck_assert_int_eq(time_to_offers(scene.first, 1), 5000);
}
END_TEST

START_TEST(a_filter_stops_blocking_once_more_is_free)
{
    scene_begin(PLAIN, 0);
    launch(scene.first, SMALL_TASK, 1000);
    decline(scene.first, NO_FILTER_GIVEN);
    ck_assert_int_eq(time_to_offers(scene.first, 1), 1000);
    launch(scene.first, HOST_SIZE, ENDLESS_MS);
}
END_TEST

START_TEST(a_filter_blocks_a_subset_of_what_was_refused)
{
    scene_begin(PLAIN, 0);
    decline(scene.first, NO_FILTER_GIVEN);
    struct scheduler *second = join();
    launch(second, SMALL_TASK, ENDLESS_MS);
    decline(second, 60);
    ck_assert_int_eq(time_to_offers(scene.first, 1), 5000);
}
END_TEST

START_TEST(a_decline_without_a_filter_brings_a_growing_pause)
{
    static const int64_t pauses_ms[] = { 4, 8, 16, 32, 64, 128, 256, 512, 1000, 1000 };
    scene_begin(PLAIN, 0);
    for (size_t i = 0; i < COUNT_OF(pauses_ms); i++) {
        decline(scene.first, 0);
        ck_assert_int_eq(time_to_offers(scene.first, 1), pauses_ms[i]);
    }
}
END_TEST

static const struct {
    int64_t freed_at_ms;
    int64_t offered_at_ms;
} gatherings[] = { { 1, 100 }, { 99, 100 }, { 150, 150 } };

START_TEST(what_is_freed_beside_a_young_offer_is_gathered)
{
    scene_begin(PLAIN, 0);
    launch(scene.first, SMALL_TASK, gatherings[_i].freed_at_ms);
    ck_assert_int_eq(time_to_offers(scene.first, 2), gatherings[_i].offered_at_ms);
}
END_TEST

START_TEST(a_framework_that_keeps_declining_goes_last_until_it_revives)
{
    scene_begin(PLAIN, 0);
    for (int i = 0; i < 3; i++) {
        decline(scene.first, 0);
        time_to_offers(scene.first, 1);
    }
    struct scheduler *second = join();
    decline(scene.first, 0);
    pass(SECOND_MS);
    launch(second, SMALL_TASK, ENDLESS_MS);
    ck_assert_uint_eq(scene.first->offers.count, 0);

    driver_call(scene.first->driver, CALL(REVIVE));
    pass(0);
    launch(second, SMALL_TASK, ENDLESS_MS);
    ck_assert_uint_eq(scene.first->offers.count, 1);
}
END_TEST

START_TEST(an_offer_that_another_could_use_times_out)
{
    scene_begin(PLAIN, 0);
    ck_assert_int_eq(time_to_offers(join(), 1), 10000);
    ck_assert_uint_eq(scene.first->rescinds, 1);
}
END_TEST

START_TEST(an_offer_is_kept_until_another_could_use_it)
{
    scene_begin(PLAIN, 0);
    struct scheduler *second = join();
    driver_call(second->driver, CALL(SUPPRESS));
    pass(HOUR_MS);
    ck_assert_uint_eq(scene.first->rescinds, 0);

    driver_call(second->driver, CALL(REVIVE));
    pass(0);
    ck_assert_uint_eq(scene.first->rescinds, 1);
    ck_assert_uint_eq(second->offers.count, 1);
}
END_TEST

TCase *offer_scenarios(void)
{
    TCase *tests = scenario_tcase("offers");
    tcase_add_loop_test(tests, the_smallest_dominant_share_goes_first, 0, COUNT_OF(shares));
    tcase_add_test(tests, a_decline_filters_for_5_seconds_by_default);
    tcase_add_test(tests, a_filter_stops_blocking_once_more_is_free);
    tcase_add_test(tests, a_filter_blocks_a_subset_of_what_was_refused);
    tcase_add_test(tests, a_decline_without_a_filter_brings_a_growing_pause);
    tcase_add_loop_test(tests, what_is_freed_beside_a_young_offer_is_gathered, 0,
                        COUNT_OF(gatherings));
    tcase_add_test(tests, a_framework_that_keeps_declining_goes_last_until_it_revives);
    tcase_add_test(tests, an_offer_that_another_could_use_times_out);
    tcase_add_test(tests, an_offer_is_kept_until_another_could_use_it);
    return tests;
}
