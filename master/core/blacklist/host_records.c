#include "master/core/blacklist/host_records.h"

#include "master/core/alloc/worklist.h"
#include "master/core/base/machines.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/policy.h"
#include "master/core/blacklist/probation.h"

struct standing *standing_find(const struct machine *machine, const struct framework *framework)
{
    if (framework)
        return map_get(&framework->blacklist->standings_by_name, machine->name);
    return machine->blacklist ? machine->blacklist->with_cluster : NULL;
}

const struct entry *standing_entry(const struct standing *standing)
{
    for (size_t i = 0; standing && i < ORIGINS; i++) {
        if (standing->entries[i])
            return standing->entries[i];
    }
    return NULL;
}

static void destroy(struct master *master, struct standing *standing)
{
    if (standing->framework)
        map_remove(&standing->framework->blacklist->standings_by_name, standing->machine->name);
    else
        standing->machine->blacklist->with_cluster = NULL;
    verdicts_forget_accusations(standing, NULL);
    timer_stop(&master->timers, &standing->ageing);
    timer_stop(&master->timers, &standing->trial_timer);
    timer_stop(&master->timers, &standing->hold);
    list_remove(&standing->machine_link);
    list_remove(&standing->framework_link);
    list_remove(&standing->restriction_link);
    list_remove(&standing->record_link);
    machine_release(master, standing->machine);
    resources_free(&standing->failed_size);
    free(standing->last_failure);
    free(standing);
}

static void on_aged(void *core, struct timer *timer)
{
    struct master *master = core;
    struct standing *standing = CONTAINER_OF(timer, struct standing, ageing);
    int64_t left_ms = standing->keep_until_ms - master->timers.now_ms;
    if (left_ms > 0) {
        timer_start(&master->timers, timer, left_ms, on_aged);
    } else if (!standing_entry(standing)) {
        probation_end(master, standing, "nothing has been tried there for a long time");
        if (timer_is_running(&standing->hold))
            machine_changed(master, standing->machine);
        destroy(master, standing);
    }
}

void standing_keep(struct master *master, struct standing *standing, int64_t duration_ms)
{
    standing->keep_until_ms = MAX(standing->keep_until_ms, master->timers.now_ms + duration_ms);
    if (!timer_is_running(&standing->ageing))
        timer_start(&master->timers, &standing->ageing, duration_ms, on_aged);
}

struct standing *standing_of(struct master *master, struct machine *machine,
                             struct framework *framework)
{
    struct standing *standing = standing_find(machine, framework);
    if (standing)
        return standing;
    if (!machine->blacklist)
        machine->blacklist = NEW(struct machine_blacklist, .machine = machine);
    standing = NEW(struct standing, .machine = machine, .framework = framework);
    list_append(&machine->blacklist->standings, &standing->machine_link);
    if (framework) {
        map_put(&framework->blacklist->standings_by_name, machine->name, standing);
        list_append(&framework->blacklist->standings, &standing->framework_link);
    } else {
        machine->blacklist->with_cluster = standing;
    }
    standing_keep(master, standing, master->config.blacklist.window_ms);
    return standing;
}

void standing_changed(struct master *master, struct standing *standing)
{
    if (standing_entry(standing) || timer_is_running(&standing->hold) || standing->on_probation)
        list_append(&standing->machine->blacklist->restrictions, &standing->restriction_link);
    else
        list_remove(&standing->restriction_link);
    standing_keep(master, standing, 0);
    machine_changed(master, standing->machine);
}

void blacklist_end_framework(struct master *master, struct framework *framework)
{
    LIST_DRAIN (standing, &framework->blacklist->standings, struct standing, framework_link) {
        for (size_t i = 0; i < ORIGINS; i++) {
            if (standing->entries[i])
                entry_end(master, standing->entries[i], "its framework was removed");
        }
        destroy(master, standing);
    }
}

const struct list *standings_of_machine(const struct machine *machine)
{
    static const struct list none;
    return machine->blacklist ? &machine->blacklist->standings : &none;
}

bool standings_restrict(const struct machine *machine)
{
    return machine->blacklist && machine->blacklist->restrictions.count;
}

const struct entry *entry_against(const struct machine *machine, const struct framework *framework)
{
    const struct entry *entry = standing_entry(standing_find(machine, NULL));
    return entry ? entry : standing_entry(standing_find(machine, framework));
}

void blacklist_forget_framework(struct master *master, struct framework *framework)
{
    LIST_DRAIN (standing, &framework->blacklist->standings, struct standing, framework_link)
        destroy(master, standing);
    map_free(&framework->blacklist->standings_by_name);
    free(framework->blacklist);
}

bool blacklist_has_records_of(const struct machine *machine)
{
    return standings_of_machine(machine)->count > 0;
}

void blacklist_forget_machine(struct master *master, struct machine *machine)
{
    if (!machine->blacklist)
        return;
    LIST_DRAIN (standing, &machine->blacklist->standings, struct standing, machine_link)
        destroy(master, standing);
    list_remove(&machine->blacklist->faulty_link);
    free(machine->blacklist);
}
