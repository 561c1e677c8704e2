#include "master/core/query/listing.h"

#include <assert.h>

#include "common/model/container_info.h"
#include "master/core/alloc/allocator.h"
#include "master/core/alloc/demand.h"
#include "master/core/base/access.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/lookups.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/credentials/credentials.h"
#include "master/core/interface/extension.h"
#include "master/core/query/list_filter.h"
#include "master/core/query/role_views.h"
#include "master/core/query/status.h"

/* These are the most views on a page. LONG_PAGE_SIZE is also the most items that are looked at for
 * any page. */
enum { PAGE_SIZE = 500, LONG_PAGE_SIZE = 4000 };

static const struct master *master_of(const struct list_page *page)
{
    return page->context;
}

static struct resource_list shown(const struct list_page *page, const struct resources *resources)
{
    return resources_to_list(resources, REFINED, page->arena);
}

static void add_restrictions(AgentView *view, const struct agent *agent, struct arena *arena)
{
    const struct machine *machine = agent->machine;
    const Unavailability *window = machine_unavailability(machine);
    blacklist_describe_agent(agent, view, arena);
    if (window && !machine->holds[HOLD_DOWN])
        PB_APPEND(arena, view, restrictions,
                  arena_printf(arena, "due for maintenance at %s",
                               format_time(window->start->nanoseconds / 1000000).text));
}

static void add_agent(const struct list_page *page, const void *item)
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
                  LIST(free, unused), LIST(attributes, ATTRIBUTES_OF(agent_as_typed(agent))),
                  .software = agent->software, .registered_time = in_seconds(agent->registered_ms));
    for (size_t i = 0; i < HOLD_KINDS; i++) {
        if (agent->holds[i])
            PB_APPEND(page->arena, view, holds, agent->holds[i]);
    }
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (task->charged && !task_is_executor(task))
            view->tasks++;
    }
    add_restrictions(view, agent, page->arena);
    PB_APPEND(page->arena, page->listing, agents, view);
}

static void add_framework(const struct list_page *page, const void *item)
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
        .share = allocator_share(master_of(page), &held),
        SET(unanswered_offers, framework->unanswered),
        MAYBE(named_root, framework->named_root, framework->named_root),
        SET(waiting_tasks, demand_waiting_tasks(framework)), LIST(used, used),
        LIST(offered, offered), .registered_time = in_seconds(framework->registered_ms));
    LIST_EACH (task, &framework->tasks, struct task, framework_link) {
        if (task->charged && !task_is_executor(task))
            view->tasks++;
    }
    PB_APPEND(page->arena, page->listing, frameworks, view);
}

static const struct task *host_of(const struct master *master, const struct task *task)
{
    return map_get(&master->tasks_by_run, text_or(task_hosting_run_id(&task->row), ""));
}

/* A task is stuck too if the executor that it runs in is. */
static const char *stuck_cause_of(const struct master *master, const struct task *task)
{
    const struct task *executor = task->row.vacated ? NULL : host_of(master, task);
    return text_or(executor ? status_updates_stuck_cause(executor) : NULL,
                   status_updates_stuck_cause(task));
}

static const char *activity_of(const struct master *master, const struct task *task)
{
    const struct task *executor = host_of(master, task);
    const char *stuck = stuck_cause_of(master, task);
    if (stuck || (task->row.state != TASK_STAGING && task->row.state != TASK_STARTING))
        return stuck;
    return executor ? executor->activity : task->activity;
}

static TaskView *view_task(const struct list_page *page, const struct task *task)
{
    const TaskRow *row = &task->row;
    const struct framework *framework =
        map_get(&master_of(page)->frameworks_by_id, row->framework_id);
    bool own = task_belongs_to(task, page->caller) && access_covers(page->caller, framework);
    bool is_stuck = stuck_cause_of(master_of(page), task) != NULL;
    struct resource_list resources = shown(page, &task->resources);
    return ARENA_MSG(
        page->arena, TaskView, .id = row->task_id, .name = row->name, .run_id = row->run_id,
        .framework_id = row->framework_id, .agent_id = row->agent_id, .hostname = row->hostname,
        .user = row->user, .state = row->state, LIST(resources, resources),
        .command = own ? row->command : NULL, .message = own ? row->message : NULL,
        COPY(reason, row), COPY(exit_code, row), COPY(signal, row),
        .launched_time = in_seconds(row->launched_ms),
        MAYBE(ended_time, row->has_ended_ms, in_seconds(row->ended_ms)), .role = row->role,
        .executor_id = row->executor_id, .hosting_run_id = task_hosting_run_id(row),
        MAYBE(started_time, row->has_started_ms, in_seconds(row->started_ms)),
        MAYBE(kill_time, row->has_kill_ms, in_seconds(row->kill_ms)),
        .kill_cause = own ? row->kill_cause : NULL, COPY(healthy, row),
        MAYBE(peak_memory_bytes, row->has_peak_memory, (uint64_t)row->peak_memory),
        MAYBE(cpu_seconds, row->has_cpu_ms, in_seconds(row->cpu_ms)),
        MAYBE(throttled_seconds, row->has_throttled_ms, in_seconds(row->throttled_ms)),
        MAYBE(cannot_die, is_stuck, is_stuck),
        .activity = own ? activity_of(master_of(page), task) : NULL, .address = row->address,
        .image = own && task->extras ? container_image(task->extras->container) : NULL);
}

static bool is_wanted(const struct list_page *page, const struct task *task)
{
    return !page->current_only || !task_state_is_terminal(task->row.state) ||
           status_updates_stuck_cause(task);
}

static void add_task(const struct list_page *page, const void *item)
{
    if (!task_is_executor(item) && is_wanted(page, item))
        PB_APPEND(page->arena, page->listing, tasks, view_task(page, item));
}

static void add_executor(const struct list_page *page, const void *item)
{
    if (task_is_executor(item) && is_wanted(page, item))
        PB_APPEND(page->arena, page->listing, executors, view_task(page, item));
}

static void add_offer(const struct list_page *page, const void *item)
{
    const struct offer *offer = item;
    struct resource_list resources = shown(page, &offer->resources);
    PB_APPEND(
        page->arena, page->listing, offers,
        ARENA_MSG(page->arena, OfferView, .id = offer->id,
                  .framework_id = offer->framework_role->framework->id,
                  .agent_id = offer->agent->id, .hostname = offer->agent->info->hostname,
                  .role = offer->framework_role->account.role->name, LIST(resources, resources),
                  .age_seconds = in_seconds(master_of(page)->timers.now_ms - offer->made_ms)));
}

static void add_certificate(const struct list_page *page, const void *item)
{
    CertificateView *view =
        credentials_certificate_view(master_of(page), item, page->caller, page->arena);
    if (view)
        PB_APPEND(page->arena, page->listing, certificates, view);
}

static void add_token(const struct list_page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, tokens,
              credentials_token_view(master_of(page), item, page->arena));
}

static void add_entry(const struct list_page *page, const void *item)
{
    EntryView *view = blacklist_entry_view(item, page->caller, page->current_only, page->arena);
    if (view)
        PB_APPEND(page->arena, page->listing, blacklist, view);
}

static void add_maintenance(const struct list_page *page, const void *item)
{
    if (machine_unavailability(item))
        PB_APPEND(page->arena, page->listing, maintenance, maintenance_view(item, page->arena));
}

static void add_role(const struct list_page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, roles, role_view(master_of(page), item, page->arena));
}

static void add_reservations(const struct list_page *page, const void *item)
{
    reservation_views_append(page->listing, item, page->arena);
}

static void add_volume(const struct list_page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, volumes, volume_view(item, page->arena));
}

static void add_event(const struct list_page *page, const void *item)
{
    EventView *view = audit_log_view(item, page->caller, page->arena);
    if (view)
        PB_APPEND(page->arena, page->listing, events, view);
}

static void add_node(const struct list_page *page, const void *item)
{
    PB_APPEND(page->arena, page->listing, nodes, node_view(item, page->arena));
}

/* ---- The table of lists */

#define ITEMS(name, set)                                       \
    static const struct ordered_set *name(const void *context) \
    {                                                          \
        const struct master *master = context;                 \
        return set;                                            \
    }

ITEMS(all_agents, &master->agents)
ITEMS(all_frameworks, &master->frameworks)
ITEMS(all_tasks, &master->tasks)
ITEMS(all_machines, &master->machines)
ITEMS(all_reservation_sets, &master->reservation_sets)
ITEMS(all_volumes, &master->volumes)
ITEMS(all_events, &master->events)
ITEMS(all_roles, allocator_roles(master))
ITEMS(all_offers, allocator_offers(master))
ITEMS(all_entries, blacklist_entries(master))
ITEMS(all_certificates, credentials_certificates(master))
ITEMS(all_tokens, credentials_tokens(master))

static const char *warn_of_drained_hosts(const struct list_page *page)
{
    AUTO_FREE char *drained = maintenance_name_absent_hosts(master_of(page), HOLD_DRAINED);
    return drained ? arena_printf(page->arena, "drained, and without an agent: %s", drained) : NULL;
}

static const char *warn_of_blacklist_limit(const struct list_page *page)
{
    return blacklist_limit_warning(master_of(page));
}

#define ROW(name, member, ...)                                         \
    {                                                                  \
        .kind = LIST_REQUEST_KIND_##name, .field = member, __VA_ARGS__ \
    }

static const struct list_spec lists[] = {
    ROW(AGENTS, "agents", all_agents, add_agent, .warning = warn_of_drained_hosts),
    ROW(NODES, "nodes", all_agents, add_node, .has_long_pages = true),
    ROW(FRAMEWORKS, "frameworks", all_frameworks, add_framework),
    ROW(TASKS, "tasks", all_tasks, add_task),
    ROW(EXECUTORS, "executors", all_tasks, add_executor),
    ROW(BLACKLIST, "blacklist", all_entries, add_entry, .warning = warn_of_blacklist_limit),
    ROW(MAINTENANCE, "maintenance", all_machines, add_maintenance),
    ROW(ROLES, "roles", all_roles, add_role),
    ROW(RESERVATIONS, "reservations", all_reservation_sets, add_reservations),
    ROW(VOLUMES, "volumes", all_volumes, add_volume),
    ROW(OFFERS, "offers", all_offers, add_offer),
    ROW(CERTIFICATES, "certificates", all_certificates, add_certificate),
    ROW(TOKENS, "tokens", all_tokens, add_token,
        .refusal_for_users = "only operators may list join tokens"),
    ROW(EVENTS, "events", all_events, add_event),
};

static const struct list_spec *find_spec(const struct list_spec *specs, size_t count,
                                         ListRequestKind kind)
{
    for (size_t i = 0; i < count; i++) {
        if (specs[i].kind == kind)
            return &specs[i];
    }
    return NULL;
}

/* ---- Answering */

static struct list_page page_for(const struct request *request, Listing *listing,
                                 struct arena *arena)
{
    return (struct list_page){ .context = request->master,
                               .caller = &request->peer->identity,
                               .listing = listing,
                               .arena = arena };
}

void on_show_task(const struct request *request)
{
    const struct task *task = task_find_or_refuse(request, request->frame->show_task);
    if (!task)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    struct list_page page = page_for(request, MSG(Listing), &arena);
    if (task_is_executor(task))
        add_executor(&page, task);
    else
        add_task(&page, task);
    request_answer(request, FRAME(LISTING, .listing = page.listing));
}

static void show_agent(const struct request *request)
{
    const struct agent *agent = agent_find_or_refuse(request, request->frame->list->agent);
    if (!agent)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    struct list_page page = page_for(request, MSG(Listing), &arena);
    add_agent(&page, agent);
    request_answer(request, FRAME(LISTING, .listing = page.listing));
}

static int fill_page(const struct list_page *page, const struct list_spec *spec,
                     const ListRequest *list, struct error *err)
{
    const struct ordered_set *items = spec->items(page->context);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(Listing_DESCRIPTOR, spec->field);
    assert(field);
    size_t most = spec->has_long_pages ? LONG_PAGE_SIZE : PAGE_SIZE;
    Listing *listing = page->listing;
    if (list_filter_check(list, field->descriptor, err) < 0)
        return -1;
    if (list->limit)
        most = MIN(most, list->limit);
    for (size_t seen = 0; seen < LONG_PAGE_SIZE && pb_count(&listing->base, field) < most; seen++) {
        const void *item = list->newest_first ? ordered_set_previous(items, &listing->next)
                                              : ordered_set_next(items, &listing->next);
        if (!item)
            return 0;
        struct list_page one = *page;
        one.listing = MSG(Listing);
        spec->add(&one, item);
        for (size_t i = 0; i < pb_count(&one.listing->base, field); i++) {
            void *view = *(void **)pb_value(&one.listing->base, field, i);
            if (list_filter_passes(list, view))
                *(void **)pb_add(&listing->base, field, page->arena) = view;
        }
    }
    listing->has_next = true;
    return 0;
}

static void answer_with_page(const struct request *request)
{
    const ListRequest *list = request->frame->list;
    const struct master_extension *extension = request->master->io.extension;
    const struct list_spec *spec = find_spec(lists, COUNT_OF(lists), list->kind);
    AUTO_ARENA struct arena arena = { 0 };
    struct list_page page = page_for(request, MSG(Listing, .next = list->cursor), &arena);
    struct error err;
    page.current_only = list->current_only;
    if (!spec && extension) {
        spec = find_spec(extension->lists, extension->list_count, list->kind);
        page.context = extension->context;
    }
    if (!spec) {
        request_refuse(request, REFUSAL_CODE_UNSUPPORTED, "this master has no such list");
    } else if (spec->refusal_for_users && !peer_is_operator(request->peer)) {
        request_refuse(request, REFUSAL_CODE_FORBIDDEN, "%s", spec->refusal_for_users);
    } else if (fill_page(&page, spec, list, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
    } else {
        if (spec->warning && !page.listing->has_next)
            page.listing->warning = spec->warning(&page);
        request_answer(request, FRAME(LISTING, .listing = page.listing));
    }
}

void on_list(const struct request *request)
{
    const ListRequest *list = request->frame->list;
    if (list->kind == LIST_REQUEST_KIND_AGENTS && list->agent)
        show_agent(request);
    else
        answer_with_page(request);
}
