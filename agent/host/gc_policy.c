#include "agent/host/gc_policy.h"

#include "agent/core/disk_reclaim.h"
#include "common/base/disk.h"

/* As in Mesos, the lifetime is shorter on a fuller disk. What is fresh goes only when its room is
 * needed. */
int64_t gc_policy_lifetime_ms(const struct sandbox_gc_settings *settings)
{
    double share = MAX(1 - settings->headroom - disk_space_of(settings->work_dir).used_share, 0.0);
    return MAX((int64_t)(share * (double)settings->gc_delay_ms),
               MIN(settings->gc_delay_ms, (int64_t)FRESH_MS));
}
