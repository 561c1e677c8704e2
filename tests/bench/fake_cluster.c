#include "tests/bench/fake_cluster.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"

#define START_MS 1800000000000LL

enum { STEP_MS = 100 }; /* a longer one would count as a pause of the master */

struct member {
    struct fake_peer fake;
    struct link link;
};

/* A call that a fake framework makes once the master's current step has returned. */
struct queued_call {
    struct fake_peer *from;
    SchedulerCall *call;
    struct link link;
};

static _Noreturn void fail_with(const char *why)
{
    say("the fake cluster: %s", why);
    exit(EXIT_FAILURE);
}

struct resources fake_cluster_resources(const char *text)
{
    struct resources bag = { 0 };
    struct error err;
    if (resources_parse(&bag, text, &err) < 0)
        fail_with(err.text);
    return bag;
}

/* ---- Frames from the master */

static void on_error(struct fake_cluster *cluster, const char *message)
{
    if (!cluster->expects_errors)
        fail_with(message);
    snprintf(cluster->last_error, sizeof(cluster->last_error), "%s", message);
}

static void drop_offer(struct fake_offer *offer)
{
    list_remove(&offer->link);
    list_remove(&offer->cluster_link);
    resources_free(&offer->resources);
    pb_free(offer->message);
    free(offer);
}

static void drop_run(struct fake_run *run)
{
    list_remove(&run->link);
    resources_free(&run->resources);
    free(run->run_id);
    free(run->task_id);
    free(run);
}

static void take_id(struct fake_peer *fake, const char *id)
{
    fake->id = arena_strdup(&fake->cluster->arena, id);
    map_put(&fake->cluster->by_id, fake->id, fake);
}

static void on_offer(struct fake_peer *framework, const Offer *message)
{
    struct fake_offer *offer =
        NEW(struct fake_offer, .framework = framework,
            .agent = map_get(&framework->cluster->by_id, message->hostname),
            .message = pb_clone(message, NULL),
            .serial = strtoull(strrchr(message->id->value, 'O') + 1, NULL, 10),
            .resources = resources_of_list(RESOURCES_OF(message, resources)));
    list_append(&framework->offers, &offer->link);
    list_append(&framework->cluster->offers, &offer->cluster_link);
}

static void on_update(struct fake_peer *framework, const TaskStatus *status)
{
    if (!status->has_uuid) {
        on_error(framework->cluster, status->message);
        return;
    }
    SchedulerCall *call =
        CALL(ACKNOWLEDGE, .acknowledge = MSG(SchedulerCallAcknowledge, .agent_id = status->agent_id,
                                             .task_id = status->task_id, .uuid = status->uuid));
    struct queued_call *queued =
        NEW(struct queued_call, .from = framework, .call = pb_clone(call, NULL));
    list_append(&framework->cluster->queued_calls, &queued->link);
}

static void on_event(struct fake_peer *framework, const SchedulerEvent *event)
{
    if (event->error)
        on_error(framework->cluster, event->error->message);
    if (event->subscribed)
        take_id(framework, event->subscribed->framework_id->value);
    if (event->update)
        on_update(framework, event->update->status);
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        on_offer(framework, event->offers->offers[i]);
    if (!event->rescind)
        return;
    LIST_EACH (offer, &framework->offers, struct fake_offer, link) {
        if (text_equal(offer->message->id->value, event->rescind->offer_id->value))
            drop_offer(offer);
    }
}

static void on_launch(struct fake_peer *agent, const RunLaunch *launch)
{
    struct fake_peer *framework =
        map_get(&agent->cluster->by_id, launch->framework->info->id->value);
    struct fake_run *run =
        NEW(struct fake_run, .framework = framework, .agent = agent,
            .run_id = xstrdup(launch->run_id), .task_id = xstrdup(launch->task->task_id->value),
            .resources = resources_of_list(RESOURCES_OF(launch->task, resources)));
    list_append(&framework->runs, &run->link);
}

static void on_frame(void *connection, const Frame *frame)
{
    struct fake_peer *fake = connection;
    if (fake->cluster->only_counts) {
        AUTO_BUF struct buf packed = { 0 };
        const SchedulerEventOffers *offers =
            frame->body_case == FRAME_BODY_EVENT ? frame->event->event->offers : NULL;
        pb_pack(frame, &packed);
        fake->cluster->counted_offers += offers ? offers->n_offers : 0;
    } else if (frame->body_case == FRAME_BODY_EVENT) {
        on_event(fake, frame->event->event);
    } else if (frame->body_case == FRAME_BODY_LAUNCH) {
        on_launch(fake, frame->launch);
    } else if (frame->body_case == FRAME_BODY_REGISTERED) {
        take_id(fake, frame->registered->agent_id);
    } else if (fake == fake->cluster->inspector) {
        pb_free(fake->cluster->answer);
        fake->cluster->answer = pb_clone(frame, NULL);
    } else if (frame->body_case == FRAME_BODY_REFUSAL) {
        on_error(fake->cluster, frame->refusal->message);
    }
}

static void on_close(void *connection UNUSED, const Refusal *refusal)
{
    if (refusal)
        fail_with(refusal->message);
}

static size_t backlog(void *connection)
{
    const struct fake_peer *fake = connection;
    return fake->cluster->backlog;
}

static void discard_record(void *context UNUSED, const void *record UNUSED)
{
}

static void end_batch(void *context, uint64_t batch)
{
    struct fake_cluster *cluster = context;
    cluster->batch = batch;
}

/* ---- Frames to the master */

void fake_peer_send(struct fake_peer *fake, const Frame *frame)
{
    master_receive(fake->cluster->master, fake->peer, frame, fake->cluster->now);
}

static void call_with(struct fake_peer *framework, SchedulerCall *call, Demand *demand)
{
    SchedulerCall addressed = *call;
    FrameworkID *id = MSG(FrameworkID, .value = framework->id);
    addressed.framework_id = framework->id ? id : NULL;
    fake_peer_send(framework,
                   FRAME(CALL, .call = MSG(FrameworkCall, .call = &addressed, .demand = demand)));
}

void fake_peer_call(struct fake_peer *framework, SchedulerCall *call)
{
    call_with(framework, call, NULL);
}

void fake_peer_demand(struct fake_peer *framework, const char *size, uint64_t tasks)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources bag = fake_cluster_resources(size);
    struct resource_list list = resources_to_list(&bag, REFINED, &arena);
    DemandWish *request = MSG(DemandWish, LIST(resources, list), .tasks = tasks);
    call_with(framework, CALL(REQUEST, .request = MSG(SchedulerCallRequest)),
              MSG(Demand, .wishes = &request, .n_wishes = 1));
}

void fake_peer_launch(struct fake_offer *offer, const struct resources *size, uint64_t tasks,
                      double refuse_s)
{
    AUTO_ARENA struct arena arena = { 0 };
    OfferOperation *launch = MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
                                 .launch = MSG(OfferOperationLaunch));
    for (uint64_t i = 0; i < tasks; i++) {
        AUTO_RESOURCES struct resources taken = { 0 };
        if (!resources_take(&offer->resources, size, 1, &taken))
            fail_with("a task does not fit into its offer");
        struct resource_list list = resources_to_list(&taken, REFINED, &arena);
        const char *id = arena_printf(&arena, "t%" PRIu64, offer->framework->cluster->names++);
        PB_APPEND(&arena, launch->launch, task_infos,
                  ARENA_MSG(&arena, TaskInfo, .name = id,
                            .task_id = ARENA_MSG(&arena, TaskID, .value = id),
                            .agent_id = offer->message->agent_id, LIST(resources, list),
                            .command = ARENA_MSG(&arena, CommandInfo, .value = "work")));
    }
    Filters *filters = MSG(Filters, MAYBE(refuse_seconds, refuse_s >= 0, refuse_s));
    fake_peer_call(offer->framework,
                   CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, .offer_ids = &offer->message->id,
                                              .n_offer_ids = 1, .operations = &launch,
                                              .n_operations = tasks ? 1 : 0, .filters = filters)));
    drop_offer(offer);
}

void fake_peer_finish(struct fake_run *run)
{
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&(struct rng){ .state = run->agent->cluster->names++ }, uuid);
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = run->task_id), .state = TASK_FINISHED,
            .agent_id = MSG(AgentID, .value = run->agent->id), SET(source, SOURCE_EXECUTOR),
            .has_uuid = true, .uuid = { sizeof(uuid), uuid });
    fake_peer_send(run->agent,
                   FRAME(UPDATE, .update = MSG(RunUpdate, .run_id = run->run_id, .status = status,
                                               .latest = MSG(RunState, .state = TASK_FINISHED),
                                               SET(sequence, 1))));
    drop_run(run);
}

/* ---- The cluster */

void fake_cluster_settle(struct fake_cluster *cluster)
{
    do {
        LIST_DRAIN (queued, &cluster->queued_calls, struct queued_call, link) {
            list_remove(&queued->link);
            fake_peer_call(queued->from, queued->call);
            pb_free(queued->call);
            free(queued);
        }
        uint64_t committed = cluster->batch;
        cluster->deadline_ms = master_settle(cluster->master, cluster->now);
        if (cluster->batch == committed)
            continue;
        master_committed(cluster->master, cluster->batch, cluster->now);
        cluster->deadline_ms = cluster->now.monotonic_ms;
    } while (cluster->queued_calls.count || cluster->deadline_ms <= cluster->now.monotonic_ms);
}

void fake_cluster_pass(struct fake_cluster *cluster, int64_t duration_ms)
{
    for (fake_cluster_settle(cluster); duration_ms > 0; fake_cluster_settle(cluster)) {
        int64_t step_ms = MIN(MIN(duration_ms, (int64_t)STEP_MS),
                              cluster->deadline_ms - cluster->now.monotonic_ms);
        cluster->now.monotonic_ms += step_ms;
        cluster->now.wall_ms += step_ms;
        duration_ms -= step_ms;
    }
}

static struct fake_peer *connect_as(struct fake_cluster *cluster, enum identity_kind kind,
                                    const char *name)
{
    struct member *member =
        arena_copy(&cluster->arena,
                   &(struct member){ .fake = { .cluster = cluster,
                                               .name = arena_strdup(&cluster->arena, name) } },
                   sizeof(*member));
    struct identity identity = identity_of(kind, name);
    struct error err;
    list_append(&cluster->peers, &member->link);
    member->fake.peer =
        master_connect(cluster->master, &identity, &member->fake, cluster->now, &err);
    return &member->fake;
}

struct fake_peer *fake_cluster_add_agent(struct fake_cluster *cluster, const char *resources)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources bag = fake_cluster_resources(resources);
    struct resource_list list = resources_to_list(&bag, REFINED, &arena);
    struct fake_peer *agent =
        connect_as(cluster, IDENTITY_AGENT, arena_printf(&arena, "host%" PRIu64, cluster->names++));
    AgentInfo *info =
        MSG(AgentInfo, .hostname = agent->name, SET(port, 5051), LIST(resources, list));
    map_put(&cluster->by_id, agent->name, agent);
    fake_peer_send(agent, FRAME(REGISTRATION, .registration = MSG(Registration, .agent = info)));
    fake_cluster_settle(cluster);
    return agent;
}

static void subscribe(struct fake_peer *framework)
{
    FrameworkInfo info = *framework->info;
    FrameworkID *id = MSG(FrameworkID, .value = framework->id);
    info.id = framework->id ? id : NULL;
    fake_peer_call(framework, CALL(SUBSCRIBE, .subscribe = MSG(SchedulerCallSubscribe,
                                                               .framework_info = &info)));
}

struct fake_peer *fake_cluster_subscribe(struct fake_cluster *cluster, const FrameworkInfo *info)
{
    struct fake_peer *framework = connect_as(cluster, IDENTITY_USER, info->user);
    framework->info = pb_clone(info, &cluster->arena);
    subscribe(framework);
    fake_cluster_settle(cluster);
    return framework;
}

struct fake_peer *fake_cluster_add_framework(struct fake_cluster *cluster, const char *user,
                                             const char *role)
{
    return fake_cluster_subscribe(cluster,
                                  MSG(FrameworkInfo, .user = user, .name = user, .role = role));
}

void fake_peer_resubscribe(struct fake_peer *framework)
{
    struct fake_cluster *cluster = framework->cluster;
    struct identity identity = identity_of(IDENTITY_USER, framework->name);
    struct error err;
    master_disconnect(cluster->master, framework->peer, false, cluster->now);
    LIST_DRAIN (offer, &framework->offers, struct fake_offer, link)
        drop_offer(offer);
    framework->peer = master_connect(cluster->master, &identity, framework, cluster->now, &err);
    subscribe(framework);
}

const Frame *fake_cluster_ask(struct fake_cluster *cluster, const Frame *request)
{
    Frame numbered = *request;
    numbered.has_request = true;
    numbered.request = 1;
    fake_peer_send(cluster->inspector, &numbered);
    fake_cluster_settle(cluster);
    return cluster->answer;
}

struct fake_cluster *fake_cluster_create(void)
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
    struct fake_cluster *cluster = NEW(struct fake_cluster, .now = { .wall_ms = START_MS });
    struct error err;
    struct master_io io = {
        .send = on_frame,
        .close = on_close,
        .backlog = backlog,
        .store = { .context = cluster, .write = discard_record, .end_batch = end_batch },
    };
    cluster->master = master_create(&config, &io, cluster->now, &err);
    if (!cluster->master)
        fail_with(err.text);
    cluster->inspector = connect_as(cluster, IDENTITY_OPERATOR, "operator");
    return cluster;
}

void fake_cluster_destroy(struct fake_cluster *cluster)
{
    if (cluster->master)
        fake_cluster_settle(cluster);
    master_destroy(cluster->master);
    LIST_DRAIN (offer, &cluster->offers, struct fake_offer, cluster_link)
        drop_offer(offer);
    LIST_EACH (member, &cluster->peers, struct member, link) {
        LIST_DRAIN (run, &member->fake.runs, struct fake_run, link)
            drop_run(run);
    }
    pb_free(cluster->answer);
    map_free(&cluster->by_id);
    arena_free(&cluster->arena);
    free(cluster);
}
