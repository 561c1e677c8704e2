#include "master/core/blacklist/entries.h"

#include <assert.h>

#include "master/core/alloc/allocator.h"
#include "master/core/alloc/offers.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/policy.h"

/* An expiry is on the wall clock, which may be set, and goes on while the master is paused. */
enum { CLOCK_CHECK_INTERVAL_MS = 10 * SECOND_MS, MAX_TEXT_LENGTH = 1000 };

const char *const blacklist_origin_names[ORIGINS] = { "operator", "framework", "automatic" };

static struct short_text format_expiry(const EntryRow *row)
{
    return row->has_expires_ms ? format_time(row->expires_ms) : (struct short_text){ "forever" };
}

char *entry_describe(const struct blacklist_entry *entry)
{
    const EntryRow *row = &entry->row;
    struct buf text = { 0 };
    buf_puts(&text, "blacklisted");
    if (row->framework_id)
        buf_printf(&text, " for the framework %s", row->framework_id);
    if (row->added_by)
        buf_printf(&text, " by %s", row->added_by);
    buf_printf(&text, " %s%s: %s", row->has_expires_ms ? "until " : "", format_expiry(row).text,
               row->reason);
    return buf_take(&text);
}

static void write_record(struct master *master, const EntryRow *row, bool erase)
{
    JOURNAL_ROW(master, BLACKLIST, erase, .blacklist = BORROW(row));
}

void entry_save(struct master *master, const struct blacklist_entry *entry)
{
    write_record(master, &entry->row, false);
}

static void rescind_offers(struct master *master, const struct host_record *host_record)
{
    LIST_EACH (agent, &host_record->machine->agents, struct agent, machine_link) {
        LIST_EACH (offer, &agent->offers, struct offer, agent_link) {
            if (offer->framework_role->framework == host_record->framework)
                offer_rescind(master, offer);
        }
    }
}

static void count_automatic(struct master *master, const struct host_record *host_record,
                            enum direction direction)
{
    struct machine_blacklist *host = host_record->machine->blacklist;
    struct framework_blacklist *scope =
        host_record->framework ? host_record->framework->blacklist : NULL;
    if (direction == ACQUIRE) {
        if (!host->automatic_entries)
            master->blacklist->covered_machines++;
        host->automatic_entries++;
        if (scope)
            scope->automatic_entries++;
        return;
    }
    assert(host->automatic_entries && master->blacklist->covered_machines);
    host->automatic_entries--;
    if (!host->automatic_entries)
        master->blacklist->covered_machines--;
    if (scope)
        scope->automatic_entries--;
}

/* Puts the entry into the record's slot for that origin, and applies its effect on offers. `entry`
 * is NULL to empty the slot. */
static void set_slot(struct master *master, struct host_record *host_record,
                     enum blacklist_origin origin, struct blacklist_entry *entry)
{
    AUTO_FREE char *hold = entry ? entry_describe(entry) : NULL;
    host_record->entries[origin] = entry;
    if (origin == ORIGIN_AUTOMATIC)
        count_automatic(master, host_record, entry ? ACQUIRE : RELEASE);
    if (!host_record->framework)
        allocator_set_machine_hold(master, host_record->machine,
                                   origin == ORIGIN_AUTOMATIC ? HOLD_BLACKLISTED_AUTOMATICALLY
                                                              : HOLD_BLACKLISTED_BY_HAND,
                                   hold);
    else if (entry)
        rescind_offers(master, host_record);
    host_record_changed(master, host_record);
    blacklist_review_soon(master);
}

/* Returns whether a user can bring such an entry about, by hand or with tasks that fail. */
static bool is_caused_by_user(const struct blacklist_entry *entry)
{
    return entry->row.framework_owner && entry->origin != ORIGIN_OPERATOR;
}

static void add_to_history(struct master *master, struct blacklist_entry *entry)
{
    entry->is_history = true;
    list_remove(&entry->link);
    if (is_caused_by_user(entry))
        user_history_add(&master->blacklist->ended_user_entries, entry->row.framework_owner,
                         &entry->link);
    else
        list_append(&master->blacklist->ended_entries, &entry->link);
}

static void end(struct master *master, struct blacklist_entry *entry, const char *ending)
{
    EntryRow *row = &entry->row;
    assert(entry->host_record->entries[entry->origin] == entry);
    set_slot(master, entry->host_record, entry->origin, NULL);
    timer_stop(&master->timers, &entry->expiry);
    add_to_history(master, entry);
    entry->host_record = NULL;
    row->has_ended_ms = true;
    row->ended_ms = master->timers.wall_ms;
    row->ending = xstrdup(ending);
    entry_save(master, entry);
}

void entry_end(struct master *master, struct blacklist_entry *entry, const char *ending)
{
    const EntryRow *row = &entry->row;
    end(master, entry, ending);
    log_info("host off the blacklist host=%s scope=%s origin=%s ending=%s reason=%s evidence=%s",
             row->hostname, text_or(row->framework_id, "cluster"), row->origin, ending, row->reason,
             text_or(row->evidence, "none"));
}

/* A clock that was days ahead, and is put right, must not keep a host out for those days. */
static void follow_clock_back(struct master *master, struct blacklist_entry *entry)
{
    int64_t step_ms = entry->row.listed_ms - master->timers.wall_ms;
    if (step_ms <= 0)
        return;
    entry->row.listed_ms -= step_ms;
    entry->row.expires_ms -= step_ms;
    entry_save(master, entry);
}

static void watch_expiry(void *core, struct timer *timer)
{
    struct master *master = core;
    struct blacklist_entry *entry = CONTAINER_OF(timer, struct blacklist_entry, expiry);
    struct host_record *host_record = entry->host_record;
    follow_clock_back(master, entry);
    int64_t left_ms = entry->row.expires_ms - master->timers.wall_ms;
    if (left_ms > 0) {
        timer_start(&master->timers, timer, MIN(left_ms, (int64_t)CLOCK_CHECK_INTERVAL_MS),
                    watch_expiry);
        return;
    }
    entry->row.on_probation = entry->origin == ORIGIN_AUTOMATIC;
    entry->row.has_on_probation = entry->row.on_probation;
    entry_end(master, entry, entry->row.on_probation ? "expired; on probation" : "expired");
    if (entry->row.on_probation)
        policy_note_expiry(master, host_record, entry);
}

static struct blacklist_entry *create(struct master *master, const EntryRow *row,
                                      enum blacklist_origin origin)
{
    struct blacklist_entry *entry = NEW(struct blacklist_entry, .row = *row, .origin = origin);
    pb_own_strings(&entry->row);
    entry->serial = ordered_set_add(&master->blacklist->entries, entry);
    return entry;
}

static void enforce(struct master *master, struct blacklist_entry *entry,
                    struct host_record *host_record)
{
    if (host_record->entries[entry->origin])
        end(master, host_record->entries[entry->origin], "replaced");
    entry->host_record = host_record;
    if (entry->origin == ORIGIN_AUTOMATIC)
        list_append(&master->blacklist->automatic_entries, &entry->link);
    if (entry->row.has_expires_ms)
        timer_start(&master->timers, &entry->expiry, 0, watch_expiry);
    set_slot(master, host_record, entry->origin, entry);
}

struct blacklist_entry *entry_add(struct master *master, struct host_record *host_record,
                                  struct entry_spec spec)
{
    const struct framework *framework = host_record->framework;
    AUTO_FREE char *reason = text_shorten(spec.reason, MAX_TEXT_LENGTH);
    AUTO_FREE char *evidence = text_shorten(spec.evidence, MAX_TEXT_LENGTH);
    bool expires = spec.duration_ms != NEVER;
    char id[UUID_TEXT_SIZE];
    rng_uuid_text(&master->rng, id);
    const EntryRow *row =
        MSG(EntryRow, .id = id, .hostname = host_record->machine->name,
            .framework_id = framework ? framework->id : NULL,
            .framework_owner = framework ? framework->owner : NULL,
            .origin = blacklist_origin_names[spec.origin], .added_by = spec.added_by,
            .reason = reason, .evidence = evidence, SET(listed_ms, master->timers.wall_ms),
            MAYBE(expires_ms, expires, expires ? master->timers.wall_ms + spec.duration_ms : 0));
    struct blacklist_entry *entry = create(master, row, spec.origin);
    enforce(master, entry, host_record);
    entry_save(master, entry);
    if (!spec.added_by && !row->framework_id)
        audit_log_event(master, "host_blacklisted", row->hostname, reason);
    log_write(spec.added_by ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
              "host blacklisted host=%s scope=%s origin=%s by=%s until=%s reason=%s evidence=%s",
              row->hostname, text_or(row->framework_id, "cluster"), row->origin,
              text_or(row->added_by, "master"), format_expiry(row).text, reason,
              text_or(evidence, "none"));
    return entry;
}

int blacklist_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const EntryRow *row = record->blacklist;
    enum blacklist_origin origin = 0;
    while (origin < ORIGINS && !text_equal(row->origin, blacklist_origin_names[origin]))
        origin++;
    if (origin == ORIGINS || !row->hostname || !row->reason)
        return error_set(err, "its origin, hostname or reason is missing");
    struct blacklist_entry *entry = create(master, row, origin);
    struct framework *framework = framework_find(master, text_or(row->framework_id, ""));
    bool has_scope = !row->framework_id || framework;
    if (has_scope && !row->has_ended_ms) {
        enforce(master, entry,
                host_record_get(master, machine_get(master, row->hostname), framework));
        return 0;
    }
    add_to_history(master, entry);
    if (has_scope && row->has_on_probation)
        policy_restore_expiry(
            master, host_record_get(master, machine_get(master, row->hostname), framework), entry);
    return 0;
}

static void destroy(struct master *master, struct blacklist_entry *entry)
{
    timer_stop(&master->timers, &entry->expiry);
    if (entry->is_history && is_caused_by_user(entry))
        user_history_remove(&master->blacklist->ended_user_entries, &entry->link);
    else
        list_remove(&entry->link);
    ordered_set_remove(&master->blacklist->entries, entry->serial);
    pb_free_strings(&entry->row);
    free(entry);
}

static void erase_oldest(struct master *master, const struct list *history)
{
    struct blacklist_entry *oldest = LIST_HEAD_OF(history, struct blacklist_entry, link);
    write_record(master, MSG(EntryRow, .id = oldest->row.id), true);
    destroy(master, oldest);
}

void blacklist_trim_history(struct master *master)
{
    size_t most = (size_t)master->config.blacklist.max_history;
    while (master->blacklist->ended_entries.count > most)
        erase_oldest(master, &master->blacklist->ended_entries);
    while (master->blacklist->ended_user_entries.count > most)
        erase_oldest(master, user_history_largest(&master->blacklist->ended_user_entries));
}

void entries_destroy(struct master *master)
{
    ORDERED_SET_EACH (entry, &master->blacklist->entries, struct blacklist_entry)
        destroy(master, entry);
    user_history_free(&master->blacklist->ended_user_entries);
    ordered_set_free(&master->blacklist->entries);
}
