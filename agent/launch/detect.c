#include "agent/launch/detect.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* As Mesos does: leave the system its reserve, or half if there is less than twice that. */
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
                      struct arena *arena)
{
    int64_t mem = megabytes_to_offer((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), GIB);
    int64_t disk = megabytes_to_offer(size_of_file_system(work_dir), 5LL * GIB);
    AUTO_FREE char *text =
        xasprintf("cpus:%" PRId64 ";mem:%" PRId64 ";disk:%" PRId64 ";ports:[31000-32000]",
                  count_cpus(), mem, disk);
    struct resource_list detected = { 0 };
    struct error impossible;
    resource_list_parse(&detected, text, role, arena, &impossible);
    for (size_t i = 0; i < detected.count; i++) {
        if (!names(list, detected.items[i]->name))
            ARENA_APPEND(arena, list->items, list->count, detected.items[i]);
    }
}

char *detect_boot_id(void)
{
    struct error ignored;
    AUTO_FREE char *text = file_read_text("/proc/sys/kernel/random/boot_id", &ignored);
    return xstrdup(text ? text_trim(text) : "unknown");
}
