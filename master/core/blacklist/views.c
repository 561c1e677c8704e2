/* What lists, metrics and `masterctl why` show of the blacklist. */
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/host_records.h"

const struct ordered_set *blacklist_entries(const struct master *master)
{
    return &master->blacklist->entries;
}

EntryView *blacklist_entry_view(const void *item, const struct identity *reader, bool current_only,
                                struct arena *arena)
{
    const struct blacklist_entry *entry = item;
    const EntryRow *row = &entry->row;
    if (current_only && !entry->host_record)
        return NULL;
    /* It quotes a task's message, which is for the task's owner alone. */
    bool may_read = !row->framework_owner || identity_may_act_for(reader, row->framework_owner);
    return ARENA_MSG(
        arena, EntryView, .hostname = row->hostname,
        .scope = row->framework_id ? "framework" : "cluster", .framework_id = row->framework_id,
        .origin = row->origin, .added_by = row->added_by, .reason = row->reason,
        .evidence = may_read ? row->evidence : NULL, .listed_time = in_seconds(row->listed_ms),
        MAYBE(expires_time, row->has_expires_ms, in_seconds(row->expires_ms)),
        MAYBE(ended_time, row->has_ended_ms, in_seconds(row->ended_ms)), .ending = row->ending);
}

char *blacklist_describe_entry(const struct agent *agent, const struct framework *framework)
{
    return entry_describe(host_records_find_entry(agent->machine, framework));
}

static void add_restrictions(AgentView *view, const struct host_record *host_record,
                             struct arena *arena)
{
    const char *whom = host_record->framework ? " the framework " : " everyone";
    const char *id = host_record->framework ? host_record->framework->id : "";
    /* Entries for the whole cluster are holds. */
    for (size_t i = 0; host_record->framework && i < ORIGINS; i++) {
        AUTO_FREE char *text =
            host_record->entries[i] ? entry_describe(host_record->entries[i]) : NULL;
        if (text)
            PB_APPEND(arena, view, restrictions, arena_strdup(arena, text));
    }
    if (host_record->on_probation)
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "on probation with%s%s", whom, id));
    if (timer_is_running(&host_record->backoff))
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "held back for a moment from%s%s", whom, id));
}

void blacklist_describe_agent(const struct agent *agent, AgentView *view, struct arena *arena)
{
    const struct machine *machine = agent->machine;
    const char *fault = agent->blacklist->fault;
    if (machine->blacklist) {
        LIST_EACH (host_record, &machine->blacklist->restrictions, struct host_record,
                   restriction_link)
            add_restrictions(view, host_record, arena);
    }
    if (fault && !machine->holds[HOLD_BLACKLISTED_AUTOMATICALLY])
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "not blacklisted, though it %s", fault));
}

struct blacklist_counts blacklist_count_entries(const struct master *master)
{
    struct blacklist_counts counts = { 0 };
    ORDERED_SET_EACH (entry, &master->blacklist->entries, const struct blacklist_entry) {
        if (!entry->host_record)
            continue;
        if (entry->host_record->framework)
            counts.for_frameworks[entry->origin]++;
        else
            counts.for_cluster[entry->origin]++;
    }
    return counts;
}
