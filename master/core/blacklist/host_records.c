#include "master/core/blacklist/host_records.h"

#include "master/core/alloc/worklist.h"
#include "master/core/base/machines.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/policy.h"
#include "master/core/blacklist/probation.h"

struct host_record *host_record_find(const struct machine *machine,
                                     const struct framework *framework)
{
    if (framework)
        return map_get(&framework->blacklist->records_by_name, machine->name);
    return machine->blacklist ? machine->blacklist->cluster_record : NULL;
}

const struct blacklist_entry *host_record_entry(const struct host_record *host_record)
{
    for (size_t i = 0; host_record && i < ORIGINS; i++) {
        if (host_record->entries[i])
            return host_record->entries[i];
    }
    return NULL;
}

static void destroy(struct master *master, struct host_record *host_record)
{
    if (host_record->framework)
        map_remove(&host_record->framework->blacklist->records_by_name, host_record->machine->name);
    else
        host_record->machine->blacklist->cluster_record = NULL;
    policy_forget_reports(host_record, NULL);
    timer_stop(&master->timers, &host_record->ageing);
    timer_stop(&master->timers, &host_record->trial_timer);
    timer_stop(&master->timers, &host_record->backoff);
    list_remove(&host_record->machine_link);
    list_remove(&host_record->framework_link);
    list_remove(&host_record->restriction_link);
    list_remove(&host_record->outcome_link);
    machine_release(master, host_record->machine);
    resources_free(&host_record->failed_size);
    free(host_record->last_failure);
    free(host_record);
}

static void on_aged(void *core, struct timer *timer)
{
    struct master *master = core;
    struct host_record *host_record = CONTAINER_OF(timer, struct host_record, ageing);
    int64_t left_ms = host_record->keep_until_ms - master->timers.now_ms;
    if (left_ms > 0) {
        timer_start(&master->timers, timer, left_ms, on_aged);
    } else if (!host_record_entry(host_record)) {
        probation_end(master, host_record, "nothing has been tried there for a long time");
        if (timer_is_running(&host_record->backoff))
            worklist_add_machine(master, host_record->machine);
        destroy(master, host_record);
    }
}

void host_record_keep(struct master *master, struct host_record *host_record, int64_t duration_ms)
{
    host_record->keep_until_ms =
        MAX(host_record->keep_until_ms, master->timers.now_ms + duration_ms);
    if (!timer_is_running(&host_record->ageing))
        timer_start(&master->timers, &host_record->ageing, duration_ms, on_aged);
}

struct host_record *host_record_get(struct master *master, struct machine *machine,
                                    struct framework *framework)
{
    struct host_record *host_record = host_record_find(machine, framework);
    if (host_record)
        return host_record;
    if (!machine->blacklist)
        machine->blacklist = NEW(struct machine_blacklist, .machine = machine);
    host_record = NEW(struct host_record, .machine = machine, .framework = framework);
    list_append(&machine->blacklist->records, &host_record->machine_link);
    if (framework) {
        map_put(&framework->blacklist->records_by_name, machine->name, host_record);
        list_append(&framework->blacklist->records, &host_record->framework_link);
    } else {
        machine->blacklist->cluster_record = host_record;
    }
    host_record_keep(master, host_record, master->config.blacklist.window_ms);
    return host_record;
}

void host_record_changed(struct master *master, struct host_record *host_record)
{
    if (host_record_entry(host_record) || timer_is_running(&host_record->backoff) ||
        host_record->on_probation)
        list_append(&host_record->machine->blacklist->restrictions, &host_record->restriction_link);
    else
        list_remove(&host_record->restriction_link);
    host_record_keep(master, host_record, 0);
    worklist_add_machine(master, host_record->machine);
}

void blacklist_end_framework(struct master *master, struct framework *framework)
{
    LIST_DRAIN (host_record, &framework->blacklist->records, struct host_record, framework_link) {
        for (size_t i = 0; i < ORIGINS; i++) {
            if (host_record->entries[i])
                entry_end(master, host_record->entries[i], "its framework was removed");
        }
        destroy(master, host_record);
    }
}

const struct list *host_records_of_machine(const struct machine *machine)
{
    static const struct list none;
    return machine->blacklist ? &machine->blacklist->records : &none;
}

bool host_records_restrict(const struct machine *machine)
{
    return machine->blacklist && machine->blacklist->restrictions.count;
}

const struct blacklist_entry *host_records_find_entry(const struct machine *machine,
                                                      const struct framework *framework)
{
    const struct blacklist_entry *entry = host_record_entry(host_record_find(machine, NULL));
    return entry ? entry : host_record_entry(host_record_find(machine, framework));
}

void blacklist_forget_framework(struct master *master, struct framework *framework)
{
    LIST_DRAIN (host_record, &framework->blacklist->records, struct host_record, framework_link)
        destroy(master, host_record);
    map_free(&framework->blacklist->records_by_name);
    free(framework->blacklist);
}

bool blacklist_has_records_of(const struct machine *machine)
{
    return host_records_of_machine(machine)->count > 0;
}

void blacklist_forget_machine(struct master *master, struct machine *machine)
{
    if (!machine->blacklist)
        return;
    LIST_DRAIN (host_record, &machine->blacklist->records, struct host_record, machine_link)
        destroy(master, host_record);
    list_remove(&machine->blacklist->faulty_link);
    free(machine->blacklist);
}
