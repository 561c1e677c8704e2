/* The requests that add and remove entries by hand: an operator's, and a framework's for itself.
 * Such an entry lasts for as long as was asked, or else for DEFAULT_DURATION_MS. The limits of
 * policy.h do not apply to it. */
#include "master/core/base/access.h"
#include "master/core/base/lookups.h"
#include "master/core/base/machines.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/policy.h"

#define DEFAULT_DURATION_MS HOUR_MS
#define MAX_DURATION_MS (3650ULL * DAY_MS)

/* A framework may have this many host records more than there are agents. */
enum { MAX_SPARE_RECORDS = 1000 };

/* Sets *framework, to NULL for the cluster. Returns false if it has refused the request. */
static bool find_scope(const struct request *request, const char *id, struct framework **framework)
{
    struct error err;
    *framework = id ? framework_find_or_fail(request->master, id, &err) : NULL;
    if (!id && !peer_is_operator(request->peer))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN,
                       "only an operator may change the blacklist of the whole cluster; name a "
                       "framework of your own with --framework");
    else if (id && !*framework)
        request_refuse(request, REFUSAL_CODE_NOT_FOUND, "%s", err.text);
    else if (id && !peer_may_act_for(request->peer, (*framework)->owner))
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "the framework %s belongs to %s", id,
                       (*framework)->owner);
    else
        return access_admit(request, *framework);
    return false;
}

static char *warn_about_listing(const struct master *master, const struct host_record *host_record)
{
    const struct machine *machine = host_record->machine;
    if (!machine->agents.count) {
        AUTO_FREE char *unknown = machine_describe_unknown(master, machine->name);
        return xasprintf("%s; the entry will apply to any that joins", unknown);
    }
    if (policy_has_other_machine(master, host_record))
        return NULL;
    return xasprintf("no other host is left for %s",
                     host_record->framework ? "that framework" : "anyone");
}

static bool is_acceptable(const struct request *request, const struct framework *framework)
{
    const BlacklistAdd *add = request->frame->blacklist_add;
    const struct machine *machine = machine_find(request->master, add->hostname);
    if (add->has_duration_ms && (!add->duration_ms || add->duration_ms > MAX_DURATION_MS))
        request_refuse(request, REFUSAL_CODE_INVALID,
                       "an entry lasts from 1ms to 3650d, or else forever");
    else if (framework && !(machine && host_record_find(machine, framework)) &&
             framework->blacklist->records.count >=
                 request->master->agents.count + MAX_SPARE_RECORDS)
        request_refuse(request, REFUSAL_CODE_LIMIT,
                       "a framework may list at most %d more hosts than there are agents",
                       MAX_SPARE_RECORDS);
    else
        return true;
    return false;
}

static int64_t requested_duration_ms(const BlacklistAdd *add)
{
    if (add->forever)
        return NEVER;
    return add->has_duration_ms ? (int64_t)add->duration_ms : DEFAULT_DURATION_MS;
}

void on_blacklist_add(const struct request *request)
{
    struct master *master = request->master;
    const BlacklistAdd *add = request->frame->blacklist_add;
    struct framework *framework;
    if (!hostname_check_or_refuse(request, add->hostname) ||
        !find_scope(request, add->framework_id, &framework) || !is_acceptable(request, framework))
        return;
    bool by_operator =
        peer_is_operator(request->peer) && (!framework || framework != request->peer->framework);
    struct entry_spec spec = {
        .origin = by_operator ? ORIGIN_OPERATOR : ORIGIN_FRAMEWORK,
        .added_by = request->peer->identity.name,
        .reason = text_or(add->reason, "no reason given"),
        .duration_ms = requested_duration_ms(add),
    };
    struct machine *machine = machine_get(master, add->hostname);
    const struct blacklist_entry *entry =
        entry_add(master, host_record_get(master, machine, framework), spec);
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *warning = warn_about_listing(master, entry->host_record);
    Listing *listing = MSG(Listing, .warning = warning);
    PB_APPEND(&arena, listing, blacklist,
              blacklist_entry_view(entry, &request->peer->identity, false, &arena));
    request_confirm(request, FRAME(LISTING, .listing = listing));
}

struct removal {
    const struct request *request;
    const struct framework *framework;
    Listing *removed;
    struct arena arena;
};

static bool should_remove(const struct removal *removal, const struct blacklist_entry *entry)
{
    const struct peer *peer = removal->request->peer;
    if (removal->framework && entry->host_record->framework != removal->framework)
        return false;
    if (entry->origin == ORIGIN_AUTOMATIC ||
        removal->request->frame->blacklist_remove->automatic_only)
        return entry->origin == ORIGIN_AUTOMATIC;
    if (entry->origin == ORIGIN_FRAMEWORK)
        return removal->framework != NULL;
    return peer_is_operator(peer) && (!removal->framework || removal->framework != peer->framework);
}

static void remove_if_matching(struct removal *removal, struct blacklist_entry *entry)
{
    const struct request *request = removal->request;
    if (!entry || !should_remove(removal, entry))
        return;
    AUTO_FREE char *ending = xasprintf("removed by %s", request->peer->identity.name);
    if (entry->origin == ORIGIN_AUTOMATIC)
        policy_remove(request->master, entry, ending);
    else
        entry_end(request->master, entry, ending);
    PB_APPEND(&removal->arena, removal->removed, blacklist,
              blacklist_entry_view(entry, &request->peer->identity, false, &removal->arena));
}

static const char *describe_remaining(struct removal *removal, const struct machine *machine)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        if (agent->blacklist->fault && !removal->framework)
            return arena_printf(&removal->arena,
                                "the agent on %s still %s, so it may be listed again",
                                machine->name, agent->blacklist->fault);
    }
    for (size_t i = 0; i < MACHINE_HOLD_KINDS; i++) {
        if (machine->holds[i])
            return arena_printf(&removal->arena, "%s is still %s", machine->name,
                                machine->holds[i]);
    }
    LIST_EACH (host_record, host_records_of_machine(machine), struct host_record, machine_link) {
        const struct blacklist_entry *entry = host_record_entry(host_record);
        if (entry && (!removal->framework || host_record->framework == removal->framework)) {
            AUTO_FREE char *text = entry_describe(entry);
            return arena_printf(&removal->arena, "%s is still %s", machine->name, text);
        }
    }
    return NULL;
}

static void remove_from(struct removal *removal, const struct machine *machine)
{
    LIST_EACH (host_record, host_records_of_machine(machine), struct host_record, machine_link) {
        for (size_t i = 0; i < ORIGINS; i++)
            remove_if_matching(removal, host_record->entries[i]);
    }
    removal->removed->warning = describe_remaining(removal, machine);
}

void on_blacklist_remove(const struct request *request)
{
    const BlacklistRemove *remove = request->frame->blacklist_remove;
    struct framework *framework;
    if (!find_scope(request, remove->framework_id, &framework) ||
        ((remove->hostname || !remove->automatic_only) &&
         !hostname_check_or_refuse(request, text_or(remove->hostname, ""))))
        return;
    struct removal removal = { .request = request,
                               .framework = framework,
                               .removed = MSG(Listing) };
    if (remove->hostname) {
        const struct machine *machine = machine_find(request->master, remove->hostname);
        if (machine)
            remove_from(&removal, machine);
    } else {
        LIST_EACH (entry, &request->master->blacklist->automatic_entries, struct blacklist_entry,
                   link)
            remove_if_matching(&removal, entry);
    }
    request_confirm(request, FRAME(LISTING, .listing = removal.removed));
    arena_free(&removal.arena);
}
