#include "agent/launch/detect.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* As Mesos does, this leaves the system its reserve, or half if there is less than twice that. */
static int64_t megabytes_to_offer(int64_t total, int64_t reserve)
{
    return (total >= 2 * reserve ? total - reserve : total / 2) / MIB;
}

static int64_t count_cpus(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
}

static int64_t size_of_file_system(const char *path)
{
    struct statvfs facts;
    return statvfs(path, &facts) == 0 ? (int64_t)(facts.f_blocks * facts.f_frsize) : 0;
}

static bool names(const struct resource_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i]->name, name))
            return true;
    }
    return false;
}

void detect_resources(struct resource_list *list, const char *work_dir, const char *role,
                      size_t gpus, struct arena *arena)
{
    int64_t mem = megabytes_to_offer((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), GIB);
    int64_t disk = megabytes_to_offer(size_of_file_system(work_dir), 5LL * GIB);
    AUTO_FREE char *text =
        xasprintf("cpus:%" PRId64 ";mem:%" PRId64 ";disk:%" PRId64 ";ports:[31000-32000];gpus:%zu",
                  count_cpus(), mem, disk, gpus);
    struct resource_list detected = { 0 };
    struct error impossible;
    resource_list_parse(&detected, text, role, arena, &impossible);
    for (size_t i = 0; i < detected.count; i++) {
        if (!names(list, detected.items[i]->name))
            ARENA_APPEND(arena, list->items, list->count, detected.items[i]);
    }
}

void detect_port_overlap(const struct resources *total)
{
    struct error ignored;
    AUTO_FREE char *text = file_read_text("/proc/sys/net/ipv4/ip_local_port_range", &ignored);
    if (!text)
        return;
    char *rest;
    uint64_t first = strtoull(text, &rest, 10);
    uint64_t last = strtoull(rest, NULL, 10);
    AUTO(ranges_free) struct ranges ports = resources_ranges(total, "ports");
    for (size_t i = 0; i < ports.count; i++) {
        if (ports.items[i].first > last || ports.items[i].last < first)
            continue;
        log_warn("ports overlap the ephemeral range ports=%" PRIu64 "-%" PRIu64
                 " ephemeral=%" PRIu64 "-%" PRIu64
                 " effect=an outgoing connection may take a task's port; change `ports` in "
                 "--resources, or the sysctl net.ipv4.ip_local_port_range",
                 ports.items[i].first, ports.items[i].last, first, last);
        return;
    }
}

char *detect_boot_id(void)
{
    struct error ignored;
    AUTO_FREE char *text = file_read_text("/proc/sys/kernel/random/boot_id", &ignored);
    return xstrdup(text ? text_trim(text) : "unknown");
}
