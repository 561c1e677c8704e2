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
    struct drone *drone;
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
            .state = states[run->acknowledged], .agent_id = MSG(AgentID, .value = run->drone->id),
            .executor_id = MSG(ExecutorID, .value = run->task_id), SET(source, SOURCE_EXECUTOR),
            SET(timestamp, 1), .has_uuid = true, .uuid = { sizeof(uuid), uuid },
            .container_status =
                MSG(ContainerStatus, .container_id = MSG(ContainerID, .value = run->run_id),
                    .network_infos = &network, .n_network_infos = 1));
    wire_send(
        &run->drone->wire,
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

static void start_run(struct drone *drone, const RunLaunch *launch)
{
    struct run *run = NEW(struct run, .drone = drone, .run_id = xstrdup(launch->run_id),
                          .task_id = xstrdup(launch->task->task_id->value), .reached = 1);
    list_append(&drone->runs, &run->link);
    map_put(&drone->swarm->runs_by_id, run->run_id, run);
    send_update(run, true);
    run->reached++;
    if (drone->swarm->tasks_end_at_once)
        finish(run);
}

static void drop_run(struct run *run)
{
    list_remove(&run->link);
    map_remove(&run->drone->swarm->runs_by_id, run->run_id);
    free(run->run_id);
    free(run->task_id);
    free(run);
}

static void take_acknowledgement(struct swarm *swarm, const RunAck *ack)
{
    struct run *run = map_get(&swarm->runs_by_id, ack->run_id);
    if (!run || ack->sequence <= run->acknowledged)
        return;
    run->acknowledged = ack->sequence;
    if (run->acknowledged == COUNT_OF(states))
        drop_run(run);
    else if (run->acknowledged < run->reached)
        send_update(run, true);
}

static void dial_more(struct swarm *swarm)
{
    for (size_t left = swarm->undialled.count; left && swarm->dialling < MAX_DIALLING; left--) {
        struct drone *drone = LIST_HEAD_OF(&swarm->undialled, struct drone, link);
        list_remove(&drone->link);
        swarm->dialling++;
        wire_dial(&drone->wire);
    }
}

static void on_agent_up(struct wire *wire)
{
    struct drone *drone = CONTAINER_OF(wire, struct drone, wire);
    AUTO_ARENA struct arena arena = { 0 };
    const RunReport *shape = MSG(RunReport, SLOTS(1));
    Registration *registration =
        MSG(Registration, .ip = "127.0.0.1", .software = MEZZO_SOFTWARE,
            .agent = MSG(AgentInfo, .hostname = drone->hostname, SET(port, AGENT_PORT),
                         .id = drone->id ? MSG(AgentID, .value = drone->id) : NULL,
                         SLOTS(drone->swarm->slots)));
    const FrameworkInfo *info = drone->swarm->info;
    LIST_EACH (run, &drone->runs, struct run, link)
        PB_APPEND(
            &arena, registration, runs,
            ARENA_MSG(&arena, RunReport, .run_id = run->run_id, .task_id = run->task_id,
                      .framework_id = info->id->value, .name = run->task_id, .user = info->user,
                      .command = "work", LIST(resources, RESOURCES_OF(shape, resources)),
                      .latest = ARENA_MSG(&arena, RunState, .state = states[run->reached - 1])));
    if (drone->runs.count)
        PB_APPEND(&arena, registration, frameworks,
                  ARENA_MSG(&arena, FrameworkReport, .info = BORROW(info), .owner = info->user));
    wire_send(wire, FRAME(REGISTRATION, SET(request, 1), .registration = registration));
}

static void on_agent_frame(struct wire *wire, const Frame *frame)
{
    struct drone *drone = CONTAINER_OF(wire, struct drone, wire);
    struct swarm *swarm = drone->swarm;
    if (frame->body_case == FRAME_BODY_LAUNCH) {
        start_run(drone, frame->launch);
    } else if (frame->body_case == FRAME_BODY_ACK) {
        take_acknowledgement(swarm, frame->ack);
    } else if (frame->body_case == FRAME_BODY_REGISTERED) {
        replace_string(&drone->id, frame->registered->agent_id);
        drone->is_registered = true;
        swarm->registered++;
        swarm->dialling--;
        dial_more(swarm);
    } else if (frame->body_case == FRAME_BODY_KILL_RUN) {
        die("a task was killed %s", frame->kill_run->cause);
    }
}

static void on_agent_down(struct wire *wire)
{
    struct drone *drone = CONTAINER_OF(wire, struct drone, wire);
    struct swarm *swarm = drone->swarm;
    if (!swarm->reconnects)
        die("the master hung up on an agent; see %s/log", swarm->rig.directory);
    if (drone->is_registered)
        swarm->registered--;
    else
        swarm->dialling--;
    drone->is_registered = false;
    list_append(&swarm->undialled, &drone->link);
}

void swarm_dial(struct swarm *swarm, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        list_append(&swarm->undialled, &swarm->drones[i].link);
    dial_more(swarm);
}

void swarm_hang_up(struct swarm *swarm, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        wire_hang_up(&swarm->drones[i].wire);
        if (swarm->drones[i].is_registered)
            swarm->registered--;
        swarm->drones[i].is_registered = false;
    }
}

/* ---- The framework */

static void call(struct swarm *swarm, SchedulerCall *body)
{
    body->framework_id = swarm->info->id;
    wire_send(&swarm->scheduler, FRAME(CALL, .call = MSG(FrameworkCall, .call = body)));
}

static void answer_offer(struct swarm *swarm, Offer *offer)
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
    for (; room && swarm->wanted; room--, swarm->wanted--) {
        TaskInfo *task = arena_copy(&arena, shape, sizeof(*shape));
        task->name = arena_printf(&arena, "task-%" PRIu64, swarm->launched++);
        task->task_id = ARENA_MSG(&arena, TaskID, .value = task->name);
        task->agent_id = offer->agent_id;
        PB_APPEND(&arena, launch->launch, task_infos, task);
    }
    swarm->offers++;
    call(swarm,
         CALL(ACCEPT,
              .accept =
                  MSG(SchedulerCallAccept, .offer_ids = &offer->id, .n_offer_ids = 1,
                      .operations = &launch, .n_operations = launch->launch->n_task_infos ? 1 : 0,
                      .filters = MSG(Filters, SET(refuse_seconds, room ? FAILOVER_S : 0)))));
}

static void take_status(struct swarm *swarm, const TaskStatus *status)
{
    if (!status->has_uuid)
        die("a task ended as %s: %s", task_state_name(status->state), status->message);
    if (status->state == TASK_RUNNING)
        swarm->started++;
    if (status->state == TASK_FINISHED)
        swarm->finished++;
    call(swarm, CALL(ACKNOWLEDGE,
                     .acknowledge = MSG(SchedulerCallAcknowledge, .agent_id = status->agent_id,
                                        .task_id = status->task_id, .uuid = status->uuid)));
}

static void on_scheduler_up(struct wire *wire)
{
    struct swarm *swarm = CONTAINER_OF(wire, struct swarm, scheduler);
    call(swarm,
         CALL(SUBSCRIBE, .subscribe = MSG(SchedulerCallSubscribe, .framework_info = swarm->info)));
}

static void on_scheduler_frame(struct wire *wire, const Frame *frame)
{
    struct swarm *swarm = CONTAINER_OF(wire, struct swarm, scheduler);
    const SchedulerEvent *event =
        frame->body_case == FRAME_BODY_EVENT ? frame->event->event : EVENT(UNKNOWN);
    if (event->error)
        die("%s", event->error->message);
    if (event->subscribed && !swarm->info->id)
        swarm->info->id = pb_clone(event->subscribed->framework_id, NULL);
    if (event->subscribed)
        swarm->is_subscribed = true;
    if (event->update)
        take_status(swarm, event->update->status);
    for (size_t i = 0; event->offers && i < event->offers->n_offers; i++)
        answer_offer(swarm, event->offers->offers[i]);
}

static void on_scheduler_down(struct wire *wire)
{
    struct swarm *swarm = CONTAINER_OF(wire, struct swarm, scheduler);
    if (!swarm->reconnects)
        die("the master hung up on the framework; see %s/log", swarm->rig.directory);
    swarm->is_subscribed = false;
}

void swarm_launch(struct swarm *swarm, uint64_t tasks)
{
    swarm->wanted += tasks;
    call(swarm, CALL(REVIVE));
}

/* ---- The emulator */

void swarm_start(struct swarm *swarm, const char *directory, size_t agents, size_t slots,
                 const char *const *master_flags)
{
    static const struct wire_handlers as_agent = { .on_up = on_agent_up,
                                                   .on_frame = on_agent_frame,
                                                   .on_down = on_agent_down };
    static const struct wire_handlers as_scheduler = { .on_up = on_scheduler_up,
                                                       .on_frame = on_scheduler_frame,
                                                       .on_down = on_scheduler_down };
    *swarm = (struct swarm){ .drones = xcalloc(agents, sizeof(struct drone)),
                             .count = agents,
                             .slots = slots,
                             .info = pb_clone(MSG(FrameworkInfo, .user = "bench", .name = "bench",
                                                  SET(failover_timeout, FAILOVER_S)),
                                              NULL) };
    rig_start(&swarm->rig, directory, master_flags);
    for (size_t i = 0; i < agents; i++) {
        struct drone *drone = &swarm->drones[i];
        drone->swarm = swarm;
        snprintf(drone->hostname, sizeof(drone->hostname), "node%u", (unsigned)i);
        wire_init(&drone->wire, &swarm->rig, IDENTITY_AGENT, drone->hostname, &as_agent);
    }
    wire_init(&swarm->scheduler, &swarm->rig, IDENTITY_USER, swarm->info->user, &as_scheduler);
    wire_dial(&swarm->scheduler);
    RIG_AWAIT(&swarm->rig, swarm->is_subscribed);
}

void swarm_fill(struct swarm *swarm)
{
    swarm_launch(swarm, swarm->count * swarm->slots);
    swarm_dial(swarm, 0, swarm->count);
    RIG_AWAIT(&swarm->rig, swarm->started == swarm->count * swarm->slots);
}

static double time_offer(struct swarm *swarm, size_t agent)
{
    uint64_t offers = swarm->offers;
    double start = seconds_now();
    swarm->wanted++;
    finish(LIST_HEAD_OF(&swarm->drones[agent].runs, struct run, link));
    RIG_AWAIT(&swarm->rig, swarm->offers > offers);
    double taken = seconds_now() - start;
    RIG_AWAIT(&swarm->rig, swarm->started == swarm->launched);
    return taken;
}

void swarm_report_offers(struct swarm *swarm, const char *label)
{
    static double times[PROBES];
    for (size_t i = 0; i < PROBES; i++) {
        times[i] = 1000 * time_offer(swarm, i % swarm->count);
        poll(NULL, 0, PROBE_PAUSE_MS);
    }
    double middle = median(times, PROBES);
    printf("%-24s %7.2f ms median, %.2f at the 99th percentile, %.1f at most\n", label, middle,
           times[PROBES * 99 / 100], times[PROBES - 1]);
}

void swarm_redial(struct swarm *swarm)
{
    if (!swarm->scheduler.stream)
        wire_dial(&swarm->scheduler);
    dial_more(swarm);
}

void swarm_stop(struct swarm *swarm)
{
    for (size_t i = 0; i < swarm->count; i++) {
        LIST_DRAIN (run, &swarm->drones[i].runs, struct run, link)
            drop_run(run);
        wire_free(&swarm->drones[i].wire);
        free(swarm->drones[i].id);
    }
    wire_free(&swarm->scheduler);
    rig_stop(&swarm->rig);
    map_free(&swarm->runs_by_id);
    pb_free(swarm->info);
    free(swarm->drones);
}
