#include "master/core/query/listing.h"

#include "common/model/container_info.h"
#include "master/core/alloc/demand.h"
#include "master/core/alloc/drf.h"
#include "master/core/alloc/offer_round.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/policy.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/certificates.h"
#include "master/core/credentials/join_tokens.h"
#include "master/core/credentials/task_credentials.h"
#include "master/core/query/list_filter.h"
#include "master/core/query/role_rows.h"
#include "master/core/query/status.h"

/* How many are answered, and how many may be looked at for that. */
enum { PAGE_SIZE = 500, LONG_PAGE_SIZE = 4000 };

struct page {
    const struct request *request;
    Listing *listing;
    struct arena *arena;
    bool current_only;
};

static struct resource_list shown(const struct page *page, const struct resources *resources)
{
    return resources_to_list(resources, REFINED, page->arena);
}

static void add_standing(AgentView *view, const struct standing *standing, struct arena *arena)
{
    const char *whom = standing->framework ? " the framework " : " everyone";
    const char *id = standing->framework ? standing->framework->id : "";
    /* Entries for the whole cluster are holds. */
    for (size_t i = 0; standing->framework && i < ORIGINS; i++) {
        AUTO_FREE char *text = standing->entries[i] ? entry_describe(standing->entries[i]) : NULL;
        if (text)
            PB_APPEND(arena, view, restrictions, arena_strdup(arena, text));
    }
    if (standing->on_probation)
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "on probation with%s%s", whom, id));
    if (timer_is_running(&standing->hold))
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "held back for a moment from%s%s", whom, id));
}

static void add_restrictions(AgentView *view, const struct agent *agent, struct arena *arena)
{
    const struct machine *machine = agent->machine;
    const Unavailability *window = machine_unavailability(machine);
    LIST_EACH (standing, &machine->restrictions, struct standing, restriction_link)
        add_standing(view, standing, arena);
    if (agent->fault && !machine->holds[HOLD_LISTED_AUTOMATICALLY])
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "not blacklisted, though it %s", agent->fault));
    if (window && !machine->holds[HOLD_DOWN])
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "due for maintenance at %s",
                               format_time(window->start->nanoseconds / 1000000).text));
}

static void add_agent(const struct page *page, const void *item)
{
    static const char *const states[] = { [AGENT_CONNECTED] = "connected",
                                          [AGENT_DISCONNECTED] = "disconnected",
                                          [AGENT_UNREACHABLE] = "unreachable" };
    const struct agent *agent = item;
    AUTO_RESOURCES struct resources free_resources = agent_free_resources(agent);
    struct resource_list total = shown(page, &agent->total);
    struct resource_list used = shown(page, &agent->used);
    struct resource_list offered = shown(page, &agent->offered);
    struct resource_list unused = shown(page, &free_resources);
    AgentView *view =
        ARENA_MSG(page->arena, AgentView, .id = agent->id, .hostname = agent->info->hostname,
                  .port = (uint32_t)agent->info->port, .state = states[agent->state],
                  LIST(resources, total), LIST(used, used), LIST(offered, offered),
                  LIST(free, unused), LIST(attributes, ATTRIBUTES_OF(agent->info)),
                  .software = agent->software, .registered_time = in_seconds(agent->registered_ms));
    for (size_t i = 0; i < HOLD_KINDS; i++) {
        if (agent->holds[i])
            PB_APPEND(page->arena, view, holds, agent->holds[i]);
    }
    LIST_EACH (task, &agent->tasks, struct task, agent_link)
        view->tasks += task->charged && !task_is_executor(task);
    add_restrictions(view, agent, page->arena);
    PB_APPEND(page->arena, page->listing, agents, view);
}

static void add_framework(const struct page *page, const void *item)
{
    const struct framework *framework = item;
    if (page->current_only && framework->removed_ms)
        return;
    AUTO_FREE char *name = text_shorten(framework->info->name, MAX_NAME_LENGTH);
    struct role_names roles = framework_roles(framework->info);
    struct resource_list used = shown(page, &framework->used);
    struct resource_list offered = shown(page, &framework->offered);
    AUTO_RESOURCES struct resources held = resources_copy(&framework->used);
    resources_add(&held, &framework->offered);
    FrameworkView *view = ARENA_MSG(
        page->arena, FrameworkView, .id = framework->id, .name = arena_strdup(page->arena, name),
        .user = framework->info->user, .owner = framework->owner, .roles = BORROW(roles.items),
        .n_roles = roles.count, .state = framework_state_names[framework_state_of(framework)],
        .share = fairness_share(page->request->master, &held),
        SET(unanswered_offers, framework->unanswered),
        SET(waiting_tasks, demand_waiting_tasks(framework)), LIST(used, used),
        LIST(offered, offered), .registered_time = in_seconds(framework->registered_ms));
    LIST_EACH (task, &framework->tasks, struct task, framework_link)
        view->tasks += task->charged && !task_is_executor(task);
    PB_APPEND(page->arena, page->listing, frameworks, view);
}

static const char *activity_of(const struct master *master, const struct task *task)
{
    const struct task *executor =
        map_get(&master->tasks_by_run, text_or(task_host_run(&task->row), ""));
    if (task->row.state != TASK_STAGING && task->row.state != TASK_STARTING)
        return NULL;
    return executor ? executor->activity : task->activity;
}

static TaskView *view_task(const struct page *page, const struct task *task)
{
    const TaskRow *row = &task->row;
    const struct request *request = page->request;
    bool own = task_belongs_to(task, &request->peer->identity) &&
               run_login_covers(request->peer,
                                map_get(&request->master->frameworks_by_id, row->framework_id));
    struct resource_list resources = shown(page, &task->resources);
    return ARENA_MSG(
        page->arena, TaskView, .id = row->task_id, .name = row->name, .run_id = row->run_id,
        .framework_id = row->framework_id, .agent_id = row->agent_id, .hostname = row->hostname,
        .user = row->user, .state = row->state, LIST(resources, resources),
        .command = own ? row->command : NULL, .message = own ? row->message : NULL,
        COPY(reason, row), COPY(exit_code, row), COPY(signal, row),
        .launched_time = in_seconds(row->launched_ms),
        MAYBE(ended_time, row->has_ended_ms, in_seconds(row->ended_ms)), .role = row->role,
        .executor_id = row->executor_id, .hosting_run_id = task_host_run(row),
        MAYBE(started_time, row->has_started_ms, in_seconds(row->started_ms)),
        MAYBE(kill_time, row->has_kill_ms, in_seconds(row->kill_ms)),
        .kill_cause = own ? row->kill_cause : NULL, COPY(healthy, row),
        MAYBE(peak_memory_bytes, row->has_peak_memory, (uint64_t)row->peak_memory),
        MAYBE(cpu_seconds, row->has_cpu_ms, in_seconds(row->cpu_ms)),
        .activity = own ? activity_of(page->request->master, task) : NULL, .address = row->address,
        .image = own && task->extras ? container_image(task->extras->container) : NULL);
}

static bool is_wanted(const struct page *page, const struct task *task)
{
    return !page->current_only || !task_state_is_terminal(task->row.state);
}

static void add_task(const struct page *page, const void *item)
{
    if (!task_is_executor(item) && is_wanted(page, item))
        PB_APPEND(page->arena, page->listing, tasks, view_task(page, item));
}

static void add_executor(const struct page *page, const void *item)
{
    if (task_is_executor(item) && is_wanted(page, item))
        PB_APPEND(page->arena, page->listing, executors, view_task(page, item));
}

static void add_offer(const struct page *page, const void *item)
{
    const struct offer *offer = item;
    struct resource_list resources = shown(page, &offer->resources);
    PB_APPEND(page->arena, page->listing, offers,
              ARENA_MSG(page->arena, OfferView, .id = offer->id,
                        .framework_id = offer->claimant->framework->id,
                        .agent_id = offer->agent->id, .hostname = offer->agent->info->hostname,
                        .role = offer->claimant->seat.role->name, LIST(resources, resources),
                        .age_seconds =
                            in_seconds(page->request->master->timers.now_ms - offer->made_ms)));
}

static void add_certificate(const struct page *page, const void *item)
{
    const struct certificate *certificate = item;
    const struct peer *peer = page->request->peer;
    if (peer_is_operator(peer) || (text_equal(certificate->row.kind, "user") &&
                                   peer_may_act_for(peer, certificate->row.name)))
        PB_APPEND(page->arena, page->listing, certificates,
                  certificate_view(page->request->master, certificate, page->arena));
}

static void add_token(const struct page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, tokens,
              token_view(page->request->master, item, page->arena));
}

static void add_entry(const struct page *page, const void *item)
{
    const struct entry *entry = item;
    if (entry->standing || !page->current_only)
        PB_APPEND(page->arena, page->listing, blacklist,
                  entry_view(entry, page->request->peer, page->arena));
}

static void add_maintenance(const struct page *page, const void *item)
{
    if (machine_unavailability(item))
        PB_APPEND(page->arena, page->listing, maintenance, maintenance_view(item, page->arena));
}

static void add_role(const struct page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, roles,
              role_view(page->request->master, item, page->arena));
}

static void add_reservations(const struct page *page, const void *item)
{
    add_reservation_views(page->listing, item, page->arena);
}

static void add_volume(const struct page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, volumes, volume_view(item, page->arena));
}

static void add_event(const struct page *page, const void *item)
{
    EventView *view = event_view(item, page->request->peer, page->arena);
    if (view)
        PB_APPEND(page->arena, page->listing, events, view);
}

static void add_node(const struct page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, nodes, node_view(item, page->arena));
}

void on_show_task(const struct request *request)
{
    const struct task *task = task_find(request, request->frame->show_task);
    if (!task)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    struct page page = { request, MSG(Listing), &arena };
    (task_is_executor(task) ? add_executor : add_task)(&page, task);
    request_answer(request, FRAME(LISTING, .listing = page.listing));
}

static void show_agent(const struct request *request)
{
    const struct agent *agent = agent_find_or_refuse(request, request->frame->list->agent);
    if (!agent)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    struct page page = { request, MSG(Listing), &arena };
    add_agent(&page, agent);
    request_answer(request, FRAME(LISTING, .listing = page.listing));
}

#define KIND(name, field, roster, add) \
    [LIST_REQUEST_KIND_##name] = { field, offsetof(struct master, roster), add }

static const struct kind {
    const char *field; /* of Listing */
    size_t roster;
    void (*add)(const struct page *page, const void *item);
} kinds[] = {
    KIND(AGENTS, "agents", agents, add_agent),
    KIND(NODES, "nodes", agents, add_node),
    KIND(FRAMEWORKS, "frameworks", frameworks, add_framework),
    KIND(TASKS, "tasks", tasks, add_task),
    KIND(EXECUTORS, "executors", tasks, add_executor),
    KIND(BLACKLIST, "blacklist", entries, add_entry),
    KIND(MAINTENANCE, "maintenance", machines, add_maintenance),
    KIND(ROLES, "roles", roles, add_role),
    KIND(RESERVATIONS, "reservations", reservation_sets, add_reservations),
    KIND(VOLUMES, "volumes", volumes, add_volume),
    KIND(OFFERS, "offers", offers, add_offer),
    KIND(CERTIFICATES, "certificates", certificate_roster, add_certificate),
    KIND(TOKENS, "tokens", token_roster, add_token),
    KIND(EVENTS, "events", events, add_event),
};

static int fill_page(const struct page *page, const struct kind *kind, struct error *err)
{
    const ListRequest *list = page->request->frame->list;
    const struct ordered_set *roster =
        (const void *)((const char *)page->request->master + kind->roster);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(Listing_DESCRIPTOR, kind->field);
    size_t most = kind->add == add_node ? LONG_PAGE_SIZE : PAGE_SIZE;
    Listing *listing = page->listing;
    if (sieve_check(list, field->descriptor, err) < 0)
        return -1;
    most = list->limit ? MIN(most, list->limit) : most;
    for (size_t seen = 0; seen < LONG_PAGE_SIZE && pb_count(&listing->base, field) < most; seen++) {
        const void *item =
            (list->newest_first ? ordered_set_previous : ordered_set_next)(roster, &listing->next);
        if (!item)
            return 0;
        struct page one = { page->request, MSG(Listing), page->arena, page->current_only };
        kind->add(&one, item);
        for (size_t i = 0; i < pb_count(&one.listing->base, field); i++) {
            void *view = *(void **)pb_value(&one.listing->base, field, i);
            if (sieve_passes(list, view))
                *(void **)pb_add(&listing->base, field, page->arena) = view;
        }
    }
    listing->has_next = true;
    return 0;
}

static void list_page(const struct request *request)
{
    const ListRequest *list = request->frame->list;
    if ((size_t)list->kind >= COUNT_OF(kinds) || !kinds[list->kind].add) {
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "this master has no such list");
        return;
    }
    if (list->kind == LIST_REQUEST_KIND_TOKENS && !peer_is_operator(request->peer)) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "only operators may list join tokens");
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    struct page page = { request, MSG(Listing, .next = list->cursor), &arena, list->current_only };
    struct error err;
    if (fill_page(&page, &kinds[list->kind], &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    if (list->kind == LIST_REQUEST_KIND_BLACKLIST && !page.listing->has_next)
        page.listing->warning = verdicts_limit_warning(request->master);
    AUTO_FREE char *drained = list->kind == LIST_REQUEST_KIND_AGENTS && !page.listing->has_next
                                  ? plans_name_absent(request->master, HOLD_DRAINED)
                                  : NULL;
    if (drained)
        page.listing->warning = arena_printf(&arena, "drained, and without an agent: %s", drained);
    request_answer(request, FRAME(LISTING, .listing = page.listing));
}

void on_list(const struct request *request)
{
    const ListRequest *list = request->frame->list;
    (list->kind == LIST_REQUEST_KIND_AGENTS && list->agent ? show_agent : list_page)(request);
}
