#include "tests/bench/fake_cluster.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"

#define START_MS 1800000000000LL

enum { STEP_MS = 100 }; /* a longer one would count as a pause of the master */

struct member {
    struct puppet puppet;
    struct link link;
};

/* A call that a fake framework makes once the master's current step has returned. */
struct letter {
    struct puppet *from;
    SchedulerCall *call;
    struct link link;
};

static _Noreturn void give_up(const char *why)
{
    say("the fake cluster: %s", why);
    exit(EXIT_FAILURE);
}

struct resources fleet_resources(const char *text)
{
    struct resources bag = { 0 };
    struct error err;
    if (resources_parse(&bag, text, &err) < 0)
        give_up(err.text);
    return bag;
}

/* ---- Frames from the master */

static void hear_trouble(struct fleet *fleet, const char *message)
{
    if (!fleet->expects_trouble)
        give_up(message);
    snprintf(fleet->trouble, sizeof(fleet->trouble), "%s", message);
}

static void drop_offer(struct puppet_offer *offer)
{
    list_remove(&offer->link);
    list_remove(&offer->fleet_link);
    resources_free(&offer->resources);
    pb_free(offer->message);
    free(offer);
}

static void drop_run(struct puppet_run *run)
{
    list_remove(&run->link);
    resources_free(&run->resources);
    free(run->run_id);
    free(run->task_id);
    free(run);
}

static void take_id(struct puppet *puppet, const char *id)
{
    puppet->id = arena_strdup(&puppet->fleet->arena, id);
    map_put(&puppet->fleet->by_id, puppet->id, puppet);
}

static void hear_offer(struct puppet *framework, const Offer *message)
{
    struct puppet_offer *offer =
        NEW(struct puppet_offer, .framework = framework,
            .agent = map_get(&framework->fleet->by_id, message->hostname),
            .message = pb_clone(message, NULL),
            .serial = strtoull(strrchr(message->id->value, 'O') + 1, NULL, 10),
            .resources = resources_of_list(RESOURCES_OF(message, resources)));
    list_append(&framework->offers, &offer->link);
    list_append(&framework->fleet->offers, &offer->fleet_link);
}

static void hear_update(struct puppet *framework, const TaskStatus *status)
{
    if (!status->has_uuid) {
        hear_trouble(framework->fleet, status->message);
        return;
    }
    SchedulerCall *call =
        CALL(ACKNOWLEDGE, .acknowledge = MSG(SchedulerCallAcknowledge, .agent_id = status->agent_id,
                                             .task_id = status->task_id, .uuid = status->uuid));
    struct letter *letter = NEW(struct letter, .from = framework, .call = pb_clone(call, NULL));
    list_append(&framework->fleet->letters, &letter->link);
}

static void hear_event(struct puppet *framework, const SchedulerEvent *event)
{
    if (event->error)
        hear_trouble(framework->fleet, event->error->message);
    if (event->subscribed)
        take_id(framework, event->subscribed->framework_id->value);
    if (event->update)
        hear_update(framework, event->update->status);
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        hear_offer(framework, event->offers->offers[i]);
    if (!event->rescind)
        return;
    LIST_EACH (offer, &framework->offers, struct puppet_offer, link) {
        if (text_equal(offer->message->id->value, event->rescind->offer_id->value))
            drop_offer(offer);
    }
}

static void hear_launch(struct puppet *agent, const RunLaunch *launch)
{
    struct puppet *framework = map_get(&agent->fleet->by_id, launch->framework->info->id->value);
    struct puppet_run *run =
        NEW(struct puppet_run, .framework = framework, .agent = agent,
            .run_id = xstrdup(launch->run_id), .task_id = xstrdup(launch->task->task_id->value),
            .resources = resources_of_list(RESOURCES_OF(launch->task, resources)));
    list_append(&framework->runs, &run->link);
}

static void hear(void *connection, const Frame *frame)
{
    struct puppet *puppet = connection;
    if (puppet->fleet->is_deaf) {
        AUTO_BUF struct buf packed = { 0 };
        const SchedulerEventOffers *offers =
            frame->body_case == FRAME_BODY_EVENT ? frame->event->event->offers : NULL;
        pb_pack(frame, &packed);
        puppet->fleet->unheard_offers += offers ? offers->n_offers : 0;
    } else if (frame->body_case == FRAME_BODY_EVENT) {
        hear_event(puppet, frame->event->event);
    } else if (frame->body_case == FRAME_BODY_LAUNCH) {
        hear_launch(puppet, frame->launch);
    } else if (frame->body_case == FRAME_BODY_REGISTERED) {
        take_id(puppet, frame->registered->agent_id);
    } else if (puppet == puppet->fleet->inspector) {
        pb_free(puppet->fleet->answer);
        puppet->fleet->answer = pb_clone(frame, NULL);
    } else if (frame->body_case == FRAME_BODY_REFUSAL) {
        hear_trouble(puppet->fleet, frame->refusal->message);
    }
}

static void hang_up(void *connection UNUSED, const Refusal *refusal)
{
    if (refusal)
        give_up(refusal->message);
}

static size_t backlog(void *connection)
{
    const struct puppet *puppet = connection;
    return puppet->fleet->backlog;
}

static void discard_record(void *context UNUSED, const void *record UNUSED)
{
}

static void end_batch(void *context, uint64_t batch)
{
    struct fleet *fleet = context;
    fleet->batch = batch;
}

/* ---- Frames to the master */

void puppet_tell(struct puppet *puppet, const Frame *frame)
{
    master_receive(puppet->fleet->master, puppet->peer, frame, puppet->fleet->now);
}

static void call_with(struct puppet *framework, SchedulerCall *call, Demand *demand)
{
    SchedulerCall addressed = *call;
    FrameworkID *id = MSG(FrameworkID, .value = framework->id);
    addressed.framework_id = framework->id ? id : NULL;
    puppet_tell(framework,
                FRAME(CALL, .call = MSG(FrameworkCall, .call = &addressed, .demand = demand)));
}

void puppet_call(struct puppet *framework, SchedulerCall *call)
{
    call_with(framework, call, NULL);
}

void puppet_demand(struct puppet *framework, const char *size, uint64_t tasks)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources bag = fleet_resources(size);
    struct resource_list list = resources_to_list(&bag, REFINED, &arena);
    DemandWish *wish = MSG(DemandWish, LIST(resources, list), .tasks = tasks);
    call_with(framework, CALL(REQUEST, .request = MSG(SchedulerCallRequest)),
              MSG(Demand, .wishes = &wish, .n_wishes = 1));
}

void puppet_launch(struct puppet_offer *offer, const struct resources *size, uint64_t tasks,
                   double refuse_s)
{
    AUTO_ARENA struct arena arena = { 0 };
    OfferOperation *launch = MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
                                 .launch = MSG(OfferOperationLaunch));
    for (uint64_t i = 0; i < tasks; i++) {
        AUTO_RESOURCES struct resources taken = { 0 };
        if (!resources_take(&offer->resources, size, 1, &taken))
            give_up("a task does not fit into its offer");
        struct resource_list list = resources_to_list(&taken, REFINED, &arena);
        const char *id = arena_printf(&arena, "t%" PRIu64, offer->framework->fleet->names++);
        PB_APPEND(&arena, launch->launch, task_infos,
                  ARENA_MSG(&arena, TaskInfo, .name = id,
                            .task_id = ARENA_MSG(&arena, TaskID, .value = id),
                            .agent_id = offer->message->agent_id, LIST(resources, list),
                            .command = ARENA_MSG(&arena, CommandInfo, .value = "work")));
    }
    Filters *filters = MSG(Filters, MAYBE(refuse_seconds, refuse_s >= 0, refuse_s));
    puppet_call(offer->framework,
                CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, .offer_ids = &offer->message->id,
                                           .n_offer_ids = 1, .operations = &launch,
                                           .n_operations = tasks ? 1 : 0, .filters = filters)));
    drop_offer(offer);
}

void puppet_finish(struct puppet_run *run)
{
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&(struct rng){ .state = run->agent->fleet->names++ }, uuid);
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = run->task_id), .state = TASK_FINISHED,
            .agent_id = MSG(AgentID, .value = run->agent->id), SET(source, SOURCE_EXECUTOR),
            .has_uuid = true, .uuid = { sizeof(uuid), uuid });
    puppet_tell(run->agent,
                FRAME(UPDATE, .update = MSG(RunUpdate, .run_id = run->run_id, .status = status,
                                            .latest = MSG(RunState, .state = TASK_FINISHED),
                                            SET(sequence, 1))));
    drop_run(run);
}

/* ---- The cluster */

void fleet_settle(struct fleet *fleet)
{
    do {
        LIST_DRAIN (letter, &fleet->letters, struct letter, link) {
            list_remove(&letter->link);
            puppet_call(letter->from, letter->call);
            pb_free(letter->call);
            free(letter);
        }
        uint64_t committed = fleet->batch;
        fleet->deadline_ms = master_settle(fleet->master, fleet->now);
        if (fleet->batch == committed)
            continue;
        master_committed(fleet->master, fleet->batch, fleet->now);
        fleet->deadline_ms = fleet->now.monotonic_ms;
    } while (fleet->letters.count || fleet->deadline_ms <= fleet->now.monotonic_ms);
}

void fleet_pass(struct fleet *fleet, int64_t duration_ms)
{
    for (fleet_settle(fleet); duration_ms > 0; fleet_settle(fleet)) {
        int64_t step_ms =
            MIN(MIN(duration_ms, (int64_t)STEP_MS), fleet->deadline_ms - fleet->now.monotonic_ms);
        fleet->now.monotonic_ms += step_ms;
        fleet->now.wall_ms += step_ms;
        duration_ms -= step_ms;
    }
}

static struct puppet *connect_as(struct fleet *fleet, enum identity_kind kind, const char *name)
{
    struct member *member = arena_copy(
        &fleet->arena,
        &(struct member){ .puppet = { .fleet = fleet, .name = arena_strdup(&fleet->arena, name) } },
        sizeof(*member));
    struct identity identity = identity_of(kind, name);
    struct error err;
    list_append(&fleet->puppets, &member->link);
    member->puppet.peer =
        master_connect(fleet->master, &identity, &member->puppet, fleet->now, &err);
    return &member->puppet;
}

struct puppet *fleet_add_agent(struct fleet *fleet, const char *resources)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources bag = fleet_resources(resources);
    struct resource_list list = resources_to_list(&bag, REFINED, &arena);
    struct puppet *agent =
        connect_as(fleet, IDENTITY_AGENT, arena_printf(&arena, "host%" PRIu64, fleet->names++));
    AgentInfo *info =
        MSG(AgentInfo, .hostname = agent->name, SET(port, 5051), LIST(resources, list));
    map_put(&fleet->by_id, agent->name, agent);
    puppet_tell(agent, FRAME(REGISTRATION, .registration = MSG(Registration, .agent = info)));
    fleet_settle(fleet);
    return agent;
}

static void subscribe(struct puppet *framework)
{
    FrameworkInfo info = *framework->info;
    FrameworkID *id = MSG(FrameworkID, .value = framework->id);
    info.id = framework->id ? id : NULL;
    puppet_call(framework,
                CALL(SUBSCRIBE, .subscribe = MSG(SchedulerCallSubscribe, .framework_info = &info)));
}

struct puppet *fleet_subscribe(struct fleet *fleet, const FrameworkInfo *info)
{
    struct puppet *framework = connect_as(fleet, IDENTITY_USER, info->user);
    framework->info = pb_clone(info, &fleet->arena);
    subscribe(framework);
    fleet_settle(fleet);
    return framework;
}

struct puppet *fleet_add_framework(struct fleet *fleet, const char *user, const char *role)
{
    return fleet_subscribe(fleet, MSG(FrameworkInfo, .user = user, .name = user, .role = role));
}

void puppet_resubscribe(struct puppet *framework)
{
    struct fleet *fleet = framework->fleet;
    struct identity identity = identity_of(IDENTITY_USER, framework->name);
    struct error err;
    master_disconnect(fleet->master, framework->peer, false, fleet->now);
    LIST_DRAIN (offer, &framework->offers, struct puppet_offer, link)
        drop_offer(offer);
    framework->peer = master_connect(fleet->master, &identity, framework, fleet->now, &err);
    subscribe(framework);
}

const Frame *fleet_ask(struct fleet *fleet, const Frame *request)
{
    Frame numbered = *request;
    numbered.has_request = true;
    numbered.request = 1;
    puppet_tell(fleet->inspector, &numbered);
    fleet_settle(fleet);
    return fleet->answer;
}

struct fleet *fleet_create(void)
{
    static const struct master_config config = {
        .hostname = "master",
        .ip = "10.0.0.1",
        .min_allocatable_resources = "cpus:0.01|mem:32",
        .keeps_gpu_agents = true,
        .offer_timeout_ms = 10 * SECOND_MS,
        .agent_ping_timeout_ms = DAY_MS, /* fake agents answer no pings */
        .max_agent_ping_timeouts = 5,
        .max_completed_frameworks = 1000,
        .max_completed_tasks = 10000,
        .max_events = 100,
        .blacklist = { .max_history = 100 },
    };
    struct fleet *fleet = NEW(struct fleet, .now = { .wall_ms = START_MS });
    struct error err;
    struct master_io io = {
        .send = hear,
        .close = hang_up,
        .backlog = backlog,
        .store = { .context = fleet, .write = discard_record, .end_batch = end_batch },
    };
    fleet->master = master_create(&config, &io, fleet->now, &err);
    if (!fleet->master)
        give_up(err.text);
    fleet->inspector = connect_as(fleet, IDENTITY_OPERATOR, "operator");
    return fleet;
}

void fleet_destroy(struct fleet *fleet)
{
    if (fleet->master)
        fleet_settle(fleet);
    master_destroy(fleet->master);
    LIST_DRAIN (offer, &fleet->offers, struct puppet_offer, fleet_link)
        drop_offer(offer);
    LIST_EACH (member, &fleet->puppets, struct member, link) {
        LIST_DRAIN (run, &member->puppet.runs, struct puppet_run, link)
            drop_run(run);
    }
    pb_free(fleet->answer);
    map_free(&fleet->by_id);
    arena_free(&fleet->arena);
    free(fleet);
}
