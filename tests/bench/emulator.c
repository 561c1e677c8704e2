#include "tests/bench/emulator.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "common/base/version.h"
#include "common/model/mesos_rules.h"
#include "common/resources/convert.h"
#include "tests/bench/measure.h"

enum { TASK_MEM = 128, AGENT_PORT = 5051, FAILOVER_S = 3600, PROBES = 2000, PROBE_PAUSE_MS = 5 };

static const TaskState states[] = { TASK_STARTING, TASK_RUNNING, TASK_FINISHED };

struct run {
    struct emulated_agent *agent;
    char *run_id;
    char *task_id;
    uint32_t reached; /* as sequence numbers, which count `states` from 1 */
    uint32_t acknowledged;
    struct link link;
};

#define SCALAR(kind, amount)                                 \
    MSG(Resource, .name = (kind), .type = VALUE_TYPE_SCALAR, \
        .scalar = MSG(ValueScalar, .value = (double)(amount)))
#define SLOTS(count)                                           \
    .n_resources = 2, .resources = (Resource *[])              \
    {                                                          \
        SCALAR("cpus", count), SCALAR("mem", (count)*TASK_MEM) \
    }

/* ---- Agents */

static void send_update(struct run *run, bool with_status)
{
    uint8_t uuid[UUID_SIZE];
    uint32_t sequence = run->acknowledged + 1;
    rng_uuid(&(struct rng){ .state = hash_text(run->run_id, sequence) }, uuid);
    NetworkInfoIPAddress *address = MSG(NetworkInfoIPAddress, .ip_address = "127.0.0.1");
    NetworkInfo *network = MSG(NetworkInfo, .ip_addresses = &address, .n_ip_addresses = 1);
    TaskStatus *status =
        MSG(TaskStatus, .task_id = MSG(TaskID, .value = run->task_id),
            .state = states[run->acknowledged], .agent_id = MSG(AgentID, .value = run->agent->id),
            .executor_id = MSG(ExecutorID, .value = run->task_id), SET(source, SOURCE_EXECUTOR),
            SET(timestamp, 1), .has_uuid = true, .uuid = { sizeof(uuid), uuid },
            .container_status =
                MSG(ContainerStatus, .container_id = MSG(ContainerID, .value = run->run_id),
                    .network_infos = &network, .n_network_infos = 1));
    client_send(
        &run->agent->client,
        FRAME(UPDATE, .update = MSG(RunUpdate, .run_id = run->run_id,
                                    .latest = MSG(RunState, .state = states[run->reached - 1]),
                                    .status = with_status ? status : NULL,
                                    MAYBE(sequence, with_status, sequence))));
}

static void finish(struct run *run)
{
    bool awaits_acknowledgement = run->acknowledged < run->reached;
    run->reached = COUNT_OF(states);
    send_update(run, !awaits_acknowledgement);
}

static void start_run(struct emulated_agent *agent, const RunLaunch *launch)
{
    struct run *run = NEW(struct run, .agent = agent, .run_id = xstrdup(launch->run_id),
                          .task_id = xstrdup(launch->task->task_id->value), .reached = 1);
    list_append(&agent->runs, &run->link);
    map_put(&agent->emulator->runs_by_id, run->run_id, run);
    send_update(run, true);
    run->reached++;
    if (agent->emulator->tasks_end_at_once)
        finish(run);
}

static void drop_run(struct run *run)
{
    list_remove(&run->link);
    map_remove(&run->agent->emulator->runs_by_id, run->run_id);
    free(run->run_id);
    free(run->task_id);
    free(run);
}

static void take_acknowledgement(struct emulator *emulator, const RunAck *ack)
{
    struct run *run = map_get(&emulator->runs_by_id, ack->run_id);
    if (!run || ack->sequence <= run->acknowledged)
        return;
    run->acknowledged = ack->sequence;
    if (run->acknowledged == COUNT_OF(states))
        drop_run(run);
    else if (run->acknowledged < run->reached)
        send_update(run, true);
}

static void dial_more(struct emulator *emulator)
{
    for (size_t left = emulator->undialled.count; left && emulator->dialling < MAX_DIALLING;
         left--) {
        struct emulated_agent *agent =
            LIST_HEAD_OF(&emulator->undialled, struct emulated_agent, link);
        list_remove(&agent->link);
        emulator->dialling++;
        client_dial(&agent->client);
    }
}

static void on_agent_up(struct client *client)
{
    struct emulated_agent *agent = CONTAINER_OF(client, struct emulated_agent, client);
    AUTO_ARENA struct arena arena = { 0 };
    const RunReport *shape = MSG(RunReport, SLOTS(1));
    Registration *registration =
        MSG(Registration, .ip = "127.0.0.1", .software = MEZZO_SOFTWARE,
            .agent = MSG(AgentInfo, .hostname = agent->hostname, SET(port, AGENT_PORT),
                         .id = agent->id ? MSG(AgentID, .value = agent->id) : NULL,
                         SLOTS(agent->emulator->slots)));
    const FrameworkInfo *info = agent->emulator->info;
    LIST_EACH (run, &agent->runs, struct run, link)
        PB_APPEND(
            &arena, registration, runs,
            ARENA_MSG(&arena, RunReport, .run_id = run->run_id, .task_id = run->task_id,
                      .framework_id = info->id->value, .name = run->task_id, .user = info->user,
                      .command = "work", LIST(resources, RESOURCES_OF(shape, resources)),
                      .latest = ARENA_MSG(&arena, RunState, .state = states[run->reached - 1])));
    if (agent->runs.count)
        PB_APPEND(&arena, registration, frameworks,
                  ARENA_MSG(&arena, FrameworkReport, .info = BORROW(info), .owner = info->user));
    client_send(client, FRAME(REGISTRATION, SET(request, 1), .registration = registration));
}

static void on_agent_frame(struct client *client, const Frame *frame)
{
    struct emulated_agent *agent = CONTAINER_OF(client, struct emulated_agent, client);
    struct emulator *emulator = agent->emulator;
    if (frame->body_case == FRAME_BODY_LAUNCH) {
        start_run(agent, frame->launch);
    } else if (frame->body_case == FRAME_BODY_ACK) {
        take_acknowledgement(emulator, frame->ack);
    } else if (frame->body_case == FRAME_BODY_REGISTERED) {
        replace_string(&agent->id, frame->registered->agent_id);
        agent->is_registered = true;
        emulator->registered++;
        emulator->dialling--;
        dial_more(emulator);
    } else if (frame->body_case == FRAME_BODY_KILL_RUN) {
        die("a task was killed %s", frame->kill_run->cause);
    }
}

static void on_agent_down(struct client *client)
{
    struct emulated_agent *agent = CONTAINER_OF(client, struct emulated_agent, client);
    struct emulator *emulator = agent->emulator;
    if (!emulator->reconnects)
        die("the master hung up on an agent; see %s/log", emulator->harness.directory);
    if (agent->is_registered)
        emulator->registered--;
    else
        emulator->dialling--;
    agent->is_registered = false;
    list_append(&emulator->undialled, &agent->link);
}

void emulator_dial(struct emulator *emulator, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        list_append(&emulator->undialled, &emulator->agents[i].link);
    dial_more(emulator);
}

void emulator_hang_up(struct emulator *emulator, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        client_close(&emulator->agents[i].client);
        if (emulator->agents[i].is_registered)
            emulator->registered--;
        emulator->agents[i].is_registered = false;
    }
}

/* ---- The framework */

static void call(struct emulator *emulator, SchedulerCall *body)
{
    body->framework_id = emulator->info->id;
    client_send(&emulator->scheduler, FRAME(CALL, .call = MSG(FrameworkCall, .call = body)));
}

static void answer_offer(struct emulator *emulator, Offer *offer)
{
    AUTO_ARENA struct arena arena = { 0 };
    const TaskInfo *shape = MSG(TaskInfo, SLOTS(1), .command = MSG(CommandInfo, .value = "work"));
    OfferOperation *launch = MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
                                 .launch = MSG(OfferOperationLaunch));
    uint64_t room = 0;
    for (size_t i = 0; i < offer->n_resources; i++) {
        if (strcmp(offer->resources[i]->name, "cpus") == 0)
            room += (uint64_t)offer->resources[i]->scalar->value;
    }
    for (; room && emulator->wanted; room--, emulator->wanted--) {
        TaskInfo *task = arena_copy(&arena, shape, sizeof(*shape));
        task->name = arena_printf(&arena, "task-%" PRIu64, emulator->launched++);
        task->task_id = ARENA_MSG(&arena, TaskID, .value = task->name);
        task->agent_id = offer->agent_id;
        PB_APPEND(&arena, launch->launch, task_infos, task);
    }
    emulator->offers++;
    call(emulator,
         CALL(ACCEPT,
              .accept =
                  MSG(SchedulerCallAccept, .offer_ids = &offer->id, .n_offer_ids = 1,
                      .operations = &launch, .n_operations = launch->launch->n_task_infos ? 1 : 0,
                      .filters = MSG(Filters, SET(refuse_seconds, room ? FAILOVER_S : 0)))));
}

static void take_status(struct emulator *emulator, const TaskStatus *status)
{
    if (!status->has_uuid)
        die("a task ended as %s: %s", task_state_name(status->state), status->message);
    if (status->state == TASK_RUNNING)
        emulator->started++;
    if (status->state == TASK_FINISHED)
        emulator->finished++;
    call(emulator, CALL(ACKNOWLEDGE,
                        .acknowledge = MSG(SchedulerCallAcknowledge, .agent_id = status->agent_id,
                                           .task_id = status->task_id, .uuid = status->uuid)));
}

static void on_scheduler_up(struct client *client)
{
    struct emulator *emulator = CONTAINER_OF(client, struct emulator, scheduler);
    call(emulator, CALL(SUBSCRIBE, .subscribe = MSG(SchedulerCallSubscribe,
                                                    .framework_info = emulator->info)));
}

static void on_scheduler_frame(struct client *client, const Frame *frame)
{
    struct emulator *emulator = CONTAINER_OF(client, struct emulator, scheduler);
    const SchedulerEvent *event =
        frame->body_case == FRAME_BODY_EVENT ? frame->event->event : EVENT(UNKNOWN);
    if (event->error)
        die("%s", event->error->message);
    if (event->subscribed && !emulator->info->id)
        emulator->info->id = pb_clone(event->subscribed->framework_id, NULL);
    if (event->subscribed)
        emulator->is_subscribed = true;
    if (event->update)
        take_status(emulator, event->update->status);
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        answer_offer(emulator, event->offers->offers[i]);
}

static void on_scheduler_down(struct client *client)
{
    struct emulator *emulator = CONTAINER_OF(client, struct emulator, scheduler);
    if (!emulator->reconnects)
        die("the master hung up on the framework; see %s/log", emulator->harness.directory);
    emulator->is_subscribed = false;
}

void emulator_launch(struct emulator *emulator, uint64_t tasks)
{
    emulator->wanted += tasks;
    call(emulator, CALL(REVIVE));
}

/* ---- The emulator */

void emulator_start(struct emulator *emulator, const char *directory, size_t agents, size_t slots,
                    const char *const *master_flags)
{
    static const struct client_handlers as_agent = { .on_up = on_agent_up,
                                                     .on_frame = on_agent_frame,
                                                     .on_down = on_agent_down };
    static const struct client_handlers as_scheduler = { .on_up = on_scheduler_up,
                                                         .on_frame = on_scheduler_frame,
                                                         .on_down = on_scheduler_down };
    *emulator =
        (struct emulator){ .agents = xcalloc(agents, sizeof(struct emulated_agent)),
                           .count = agents,
                           .slots = slots,
                           .info = pb_clone(MSG(FrameworkInfo, .user = "bench", .name = "bench",
                                                SET(failover_timeout, FAILOVER_S)),
                                            NULL) };
    harness_start(&emulator->harness, directory, master_flags);
    for (size_t i = 0; i < agents; i++) {
        struct emulated_agent *agent = &emulator->agents[i];
        agent->emulator = emulator;
        snprintf(agent->hostname, sizeof(agent->hostname), "node%u", (unsigned)i);
        client_init(&agent->client, &emulator->harness, IDENTITY_AGENT, agent->hostname, &as_agent);
    }
    client_init(&emulator->scheduler, &emulator->harness, IDENTITY_USER, emulator->info->user,
                &as_scheduler);
    client_dial(&emulator->scheduler);
    HARNESS_AWAIT(&emulator->harness, emulator->is_subscribed);
}

void emulator_fill(struct emulator *emulator)
{
    emulator_launch(emulator, emulator->count * emulator->slots);
    emulator_dial(emulator, 0, emulator->count);
    HARNESS_AWAIT(&emulator->harness, emulator->started == emulator->count * emulator->slots);
}

static double time_offer(struct emulator *emulator, size_t index)
{
    uint64_t offers = emulator->offers;
    double start = seconds_now();
    emulator->wanted++;
    finish(LIST_HEAD_OF(&emulator->agents[index].runs, struct run, link));
    HARNESS_AWAIT(&emulator->harness, emulator->offers > offers);
    double taken = seconds_now() - start;
    HARNESS_AWAIT(&emulator->harness, emulator->started == emulator->launched);
    return taken;
}

void emulator_report_offers(struct emulator *emulator, const char *label)
{
    static double times[PROBES];
    for (size_t i = 0; i < PROBES; i++) {
        times[i] = 1000 * time_offer(emulator, i % emulator->count);
        poll(NULL, 0, PROBE_PAUSE_MS);
    }
    double middle = median(times, PROBES);
    printf("%-24s %7.2f ms median, %.2f at the 99th percentile, %.1f at most\n", label, middle,
           times[PROBES * 99 / 100], times[PROBES - 1]);
}

void emulator_redial(struct emulator *emulator)
{
    if (!emulator->scheduler.stream)
        client_dial(&emulator->scheduler);
    dial_more(emulator);
}

void emulator_stop(struct emulator *emulator)
{
    for (size_t i = 0; i < emulator->count; i++) {
        LIST_DRAIN (run, &emulator->agents[i].runs, struct run, link)
            drop_run(run);
        client_free(&emulator->agents[i].client);
        free(emulator->agents[i].id);
    }
    client_free(&emulator->scheduler);
    harness_stop(&emulator->harness);
    map_free(&emulator->runs_by_id);
    pb_free(emulator->info);
    free(emulator->agents);
}
