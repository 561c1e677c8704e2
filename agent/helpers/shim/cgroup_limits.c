#include "agent/helpers/shim/cgroup_limits.h"

#include <errno.h>
#include <inttypes.h>

#include "agent/helpers/shim/cgroup_devices.h"
#include "agent/runtime/kernel_file.h"
#include "common/base/text.h"

enum {
    ONE_CPU = 1000,
    CPU_PERIOD_US = 100000,
    LEAST_QUOTA_US = 1000,
    SHARES_PER_CPU = 1024,
    MOST_SHARES = 262144,
    WEIGHT_PER_CPU = 100,
    MOST_WEIGHT = 10000,
    HEADROOM_PART = 4 /* of what is in use, left on top of it when a limit is cut */
};

static int set_or_lift(const char *directory, const char *name, int64_t value, const char *lifted)
{
    return value == INT64_MAX ? kernel_file_write(directory, name, "%s", lifted)
                              : kernel_file_write(directory, name, "%" PRId64, value);
}

static int set_memory_v1(const char *directory, int64_t limit, bool limits_swap)
{
    /* The limit with swap may never be below the limit without, so it is written both before and
     * after, which serves a rise and a cut. */
    static const char WITH_SWAP[] = "memory.memsw.limit_in_bytes";
    if (limits_swap)
        set_or_lift(directory, WITH_SWAP, limit, "-1");
    if (set_or_lift(directory, "memory.limit_in_bytes", limit, "-1") < 0)
        return -1;
    if (limits_swap && set_or_lift(directory, WITH_SWAP, limit, "-1") < 0)
        kernel_file_write(directory, "memory.swappiness", "0");
    return 0;
}

/* An executor that has not yet freed what its last task used must not be killed for that. */
static int64_t safe_limit(const struct cgroup *limited, int64_t wanted, bool is_new)
{
    int64_t present = cgroup_metric(limited, MEMORY_LIMIT);
    if (wanted >= present)
        return wanted;
    /* Tasks that share a limit start in any order, each with the sum as it knew it. */
    if (is_new)
        return present == INT64_MAX ? wanted : present;
    int64_t used = cgroup_metric(limited, WORKING_SET);
    return MIN(MAX(wanted, used + used / HEADROOM_PART), present);
}

static int set_memory(const struct cgroup *limited, const struct packet *limits, bool is_new)
{
    const char *directory = cgroup_path(limited, MEMORY);
    int64_t limit = safe_limit(limited, packet_number(limits, KEY_MEM_CAP), is_new);
    int64_t request = packet_number(limits, KEY_MEM);
    bool limits_swap = packet_flag(limits, KEY_LIMIT_SWAP);
    /* Under pressure, memory is taken first from those who use more than they asked for. */
    if (request < limit || !is_new)
        kernel_file_write(directory,
                          limited->paths[UNIFIED] ? "memory.low" : "memory.soft_limit_in_bytes",
                          "%" PRId64, request);
    if (!limited->paths[UNIFIED])
        return set_memory_v1(directory, limit, limits_swap);
    if (limits_swap)
        kernel_file_write(directory, "memory.swap.max", "0");
    return set_or_lift(directory, "memory.max", limit, "max");
}

static int set_cpu(const struct cgroup *limited, const struct packet *limits, bool is_new)
{
    const char *directory = cgroup_path(limited, CPU);
    int64_t cpus = packet_number(limits, KEY_CPUS);
    int64_t cap = packet_number(limits, KEY_CPU_CAP);
    int64_t quota = cap == INT64_MAX ? cap : MAX(cap * (CPU_PERIOD_US / ONE_CPU), LEAST_QUOTA_US);
    if (limited->paths[UNIFIED])
        kernel_file_write(directory, "cpu.weight", "%" PRId64,
                          MIN(MAX(cpus * WEIGHT_PER_CPU / ONE_CPU, 1), MOST_WEIGHT));
    else
        kernel_file_write(directory, "cpu.shares", "%" PRId64,
                          MIN(MAX(cpus * SHARES_PER_CPU / ONE_CPU, 2), MOST_SHARES));
    if (is_new && quota == INT64_MAX)
        return 0;
    int result = limited->paths[UNIFIED] ? set_or_lift(directory, "cpu.max", quota, "max")
                                         : set_or_lift(directory, "cpu.cfs_quota_us", quota, "-1");
    /* Version 1 refuses a quota above an ancestor's, which then caps it anyway. */
    return result < 0 && quota != INT64_MAX && errno != EINVAL ? -1 : 0;
}

int cgroup_limits_set(const struct cgroup *cgroup, const struct packet *limits, bool is_new,
                      struct error *err)
{
    if (!cgroup_exists(cgroup))
        return 0;
    AUTO_FREE char *memory_parent = cgroup_parent_path(cgroup_path(cgroup, MEMORY));
    AUTO_FREE char *cpu_parent = cgroup_parent_path(cgroup_path(cgroup, CPU));
    struct cgroup limited = *cgroup;
    if (cgroup->shares_limits)
        limited =
            (struct cgroup){ .paths = { [UNIFIED] = cgroup->paths[UNIFIED] ? memory_parent : NULL,
                                        [MEMORY] = memory_parent,
                                        [CPU] = cpu_parent } };
    if (set_memory(&limited, limits, is_new) < 0)
        return error_sys(err, errno, "set the memory limit of %s", cgroup_path(&limited, MEMORY));
    if (set_cpu(&limited, limits, is_new) < 0)
        return error_sys(err, errno, "cap the cpus in the cgroup %s",
                         text_or(cgroup_path(&limited, CPU), "that this host lacks"));
    if (is_new)
        kernel_file_write(cgroup_path(cgroup, PIDS), "pids.max", "%" PRId64,
                          packet_number(limits, KEY_PROCESSES));
    return is_new || !cgroup->shares_limits ? cgroup_devices_set(cgroup, limits, err) : 0;
}
