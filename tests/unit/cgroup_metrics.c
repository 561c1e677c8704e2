/* Reads throttling from files in the form that each version of cgroups gives them. */
#include <sys/stat.h>
#include <unistd.h>

#include "agent/runtime/cgroup.h"
#include "tests/unit/unit.h"

static const struct {
    enum hierarchy hierarchy;
    const char *stat;
} versions[] = {
    { .hierarchy = CPU, .stat = "nr_periods 40\nnr_throttled 30\nthrottled_time 2500000000\n" },
    { .hierarchy = UNIFIED,
      .stat = "usage_usec 9\nuser_usec 5\nsystem_usec 4\nnr_periods 40\nnr_throttled 30\n"
              "throttled_usec 2500000\nnr_bursts 0\nburst_usec 0\n" },
};

TEST_ROWS(throttling_is_read_from_the_cgroup_that_has_the_cap, versions)
{
    const char *capped = scratch_path("capped");
    REQUIRE(mkdir(capped, 0700) == 0);
    const char *file =
        scratch_file("capped/cpu.stat", versions[_i].stat, strlen(versions[_i].stat));
    struct cgroup own = { 0 };
    struct cgroup sharing = { .shares_limits = true };
    own.paths[versions[_i].hierarchy] = capped;
    sharing.paths[versions[_i].hierarchy] = arena_printf(&scratch, "%s/member", capped);
    const struct cgroup *both[] = { &own, &sharing };
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        ck_assert_int_eq(cgroup_metric(both[i], CPU_PERIODS), 40);
        ck_assert_int_eq(cgroup_metric(both[i], THROTTLED_PERIODS), 30);
        ck_assert_int_eq(cgroup_metric(both[i], THROTTLED_MS), 2500);
    }
    REQUIRE(unlink(file) == 0 && rmdir(capped) == 0);
}
