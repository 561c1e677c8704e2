#include "tests/sim/scheduler.h"

#include "common/base/text.h"
#include "tests/sim/invariants.h"
#include "tests/sim/task_array.h"

enum { SILENCE_MS = 45 * SECOND_MS, MAX_REACTION_MS = 50 };

static void drop_offer(struct held_offer *held)
{
    list_remove(&held->link);
    pb_free(held->offer);
    free(held);
}

static void drop_offers(struct scheduler *scheduler)
{
    LIST_DRAIN (held, &scheduler->offers, struct held_offer, link)
        drop_offer(held);
}

static void on_offers(struct scheduler *scheduler, const SchedulerEventOffers *event)
{
    for (size_t i = 0; i < event->n_offers; i++) {
        struct held_offer *held = NEW(struct held_offer, .offer = pb_clone(event->offers[i], NULL));
        list_append(&scheduler->offers, &held->link);
    }
}

static void on_rescind(struct scheduler *scheduler, const OfferID *id)
{
    scheduler->rescinds++;
    LIST_EACH (held, &scheduler->offers, struct held_offer, link) {
        if (text_equal(held->offer->id->value, id->value))
            drop_offer(held);
    }
}

static void on_update(struct scheduler *scheduler, const TaskStatus *status, const Outcome *outcome)
{
    struct sim_task *task = map_get(&scheduler->world->tasks, status->task_id->value);
    bool never_started = outcome && outcome->never_started;
    trace(scheduler->world, "%s hears that %s is %s%s", scheduler->name, task->id,
          task_state_name(status->state), never_started ? ", never started" : "");
    check_update(scheduler->world, task, status, outcome ? outcome : MSG(Outcome));
    /* The task's agent was forgotten, and has returned all the same. */
    if (task->phase == PHASE_ENDED && status->has_reason &&
        status->reason == REASON_AGENT_REREGISTERED)
        scheduler_kill(scheduler, task);
    if (task->phase != PHASE_LAUNCHED)
        return;
    task->told = status->state;
    /* UNKNOWN is all that can be said once the task's agent has been removed. */
    if (task_state_is_terminal(status->state) || status->state == TASK_UNKNOWN)
        task->phase = never_started ? PHASE_WAITING : PHASE_ENDED;
    if (scheduler->array && task->phase != PHASE_LAUNCHED)
        task_array_note_end(scheduler->array, task);
}

static void exit_process(struct scheduler *scheduler)
{
    scheduler->gone = true;
    dialer_stop(&scheduler->dialer);
    timer_stop(&scheduler->world->clock, &scheduler->reaction);
    drop_offers(scheduler);
}

static void on_error(struct scheduler *scheduler, const char *message)
{
    struct world *world = scheduler->world;
    REQUIRE(world,
            text_equal(message, "Framework has been removed") &&
                (double)world_ms(world) >= scheduler->failover_s * SECOND_MS,
            "%s was ended: %s", scheduler->name, message);
    exit_process(scheduler);
}

static void deliver(void *context, const SchedulerEvent *event, const Outcome *outcome)
{
    struct scheduler *scheduler = context;
    struct world *world = scheduler->world;
    if (scheduler->react)
        timer_start(&world->clock, &scheduler->reaction,
                    scheduler->array ? 0 : world_between(world, 0, MAX_REACTION_MS),
                    scheduler->react);
    if (event->subscribed)
        drop_offers(scheduler);
    else if (event->offers)
        on_offers(scheduler, event->offers);
    else if (event->rescind)
        on_rescind(scheduler, event->rescind->offer_id);
    else if (event->update)
        on_update(scheduler, event->update->status, outcome);
    else if (event->error)
        on_error(scheduler, event->error->message);
}

static void send_frame(void *context, const Frame *frame)
{
    struct scheduler *scheduler = context;
    dialer_send(&scheduler->dialer, frame);
}

static void on_up(void *owner)
{
    struct scheduler *scheduler = owner;
    driver_connected(scheduler->driver);
}

static void on_frame(void *owner, const Frame *frame)
{
    struct scheduler *scheduler = owner;
    if (frame->body_case == FRAME_BODY_EVENT)
        driver_receive(scheduler->driver, frame->event);
}

static void on_down(void *owner)
{
    struct scheduler *scheduler = owner;
    driver_disconnected(scheduler->driver);
}

static struct driver *create_driver(struct scheduler *scheduler, const FrameworkID *id)
{
    FrameworkInfoCapability *capabilities[] = {
        MSG(FrameworkInfoCapability, SET(type, FRAMEWORK_INFO_CAPABILITY_TYPE_PARTITION_AWARE)),
        MSG(FrameworkInfoCapability, SET(type, FRAMEWORK_INFO_CAPABILITY_TYPE_TASK_KILLING_STATE)),
    };
    const struct identity *identity = &scheduler->dialer.identity;
    const FrameworkInfo *info = MSG(
        FrameworkInfo, .user = identity->kind == IDENTITY_USER ? identity->name : scheduler->name,
        .role = scheduler->role, .name = scheduler->name, .id = BORROW(id),
        SET(failover_timeout, scheduler->failover_s), .capabilities = capabilities,
        .n_capabilities = scheduler->awareness == PARTITION_AWARE ? COUNT_OF(capabilities) : 0);
    rng_uuid_text(&scheduler->world->rng, scheduler->instance);
    return driver_create(
        info, scheduler->instance,
        (struct driver_io){ .context = scheduler, .send = send_frame, .deliver = deliver });
}

struct scheduler *scheduler_create(struct world *world, enum awareness awareness, double failover_s)
{
    static const struct dialer_handlers handlers = { .on_up = on_up,
                                                     .on_frame = on_frame,
                                                     .on_down = on_down };
    const char *name = arena_printf(&world->arena, "user%zu", world->scheduler_count);
    struct scheduler *scheduler = &world->schedulers[world->scheduler_count++];
    *scheduler = (struct scheduler){
        .world = world,
        .name = name,
        .dialer = { .world = world,
                    .identity = identity_of(IDENTITY_USER, name),
                    .handlers = &handlers,
                    .owner = scheduler,
                    .silence_ms = SILENCE_MS },
        .awareness = awareness,
        .failover_s = failover_s,
    };
    scheduler->driver = create_driver(scheduler, NULL);
    dialer_start(&scheduler->dialer);
    return scheduler;
}

void scheduler_set_role(struct scheduler *scheduler, const char *role)
{
    scheduler->role = role;
    scheduler_set_owner(scheduler, scheduler->dialer.identity);
}

void scheduler_set_owner(struct scheduler *scheduler, struct identity owner)
{
    scheduler->dialer.identity = owner;
    driver_destroy(scheduler->driver);
    scheduler->driver = create_driver(scheduler, NULL);
}

void scheduler_fail_over(struct scheduler *scheduler)
{
    struct driver *successor = create_driver(scheduler, driver_framework_id(scheduler->driver));
    driver_destroy(scheduler->driver);
    scheduler->driver = successor;
    dialer_stop(&scheduler->dialer);
    dialer_start(&scheduler->dialer);
}

void scheduler_destroy(struct scheduler *scheduler)
{
    exit_process(scheduler);
    driver_destroy(scheduler->driver);
}

void scheduler_leave(struct scheduler *scheduler, const Frame *last_frame)
{
    trace(scheduler->world, "%s leaves", scheduler->name);
    if (driver_is_subscribed(scheduler->driver))
        dialer_send(&scheduler->dialer, last_frame);
    exit_process(scheduler);
}

struct sim_task *scheduler_add_task(struct scheduler *scheduler, const char *resources,
                                    int64_t duration_ms)
{
    struct arena *arena = &scheduler->world->arena;
    const char *id = arena_printf(arena, "%s.%zu", scheduler->name, scheduler->tasks.count);
    struct sim_task *task = arena_copy(
        arena, &(struct sim_task){ .id = id, .resources = resources, .duration_ms = duration_ms },
        sizeof(*task));
    list_append(&scheduler->tasks, &task->link);
    map_put(&scheduler->world->tasks, id, task);
    return task;
}

void scheduler_kill(struct scheduler *scheduler, const struct sim_task *task)
{
    trace(scheduler->world, "%s kills %s", scheduler->name, task->id);
    driver_call(
        scheduler->driver,
        CALL(KILL, .kill = MSG(SchedulerCallKill, .task_id = MSG(TaskID, .value = task->id))));
}

#define FILTERS(refuse_s) ((refuse_s) < 0 ? NULL : MSG(Filters, SET(refuse_seconds, refuse_s)))

/* Moves `amounts` from `offered` to `taken`. Returns false if they do not fit. */
static bool take(struct resources *offered, const char *amounts, struct resources *taken)
{
    AUTO_RESOURCES struct resources wanted = bag_from_text(amounts);
    return resources_take(offered, &wanted, 1, taken);
}

static void take_volume(struct resources *offered, struct resources *taken)
{
    for (size_t i = 0; i < offered->count; i++) {
        if (!resource_kind_volume(offered->items[i].kind))
            continue;
        resources_add_one(taken, &offered->items[i]);
        resources_subtract(offered, &(struct resources){ .items = &offered->items[i], .count = 1 });
        return;
    }
}

/* Leaves room for the executor even if it runs already, since it may just have ended. Its resources
 * must be the same each time, so they are unreserved. */
static ExecutorInfo *describe_executor(const struct scheduler *scheduler,
                                       const struct sim_task *task, struct resources *offered,
                                       struct arena *arena)
{
    AUTO_RESOURCES struct resources size =
        bag_from_text(scheduler->array ? "" : "cpus:0.1;mem:32;disk:1");
    if (!resources_contain(offered, &size))
        return NULL;
    resources_subtract(offered, &size);
    struct resource_list list = resources_to_list(&size, (struct resource_format){ 0 }, arena);
    return ARENA_MSG(
        arena, ExecutorInfo, LIST(resources, list),
        .framework_id = BORROW(driver_framework_id(scheduler->driver)),
        SET(type, task->in_group ? EXECUTOR_INFO_TYPE_DEFAULT : EXECUTOR_INFO_TYPE_CUSTOM),
        .command = task->in_group ? NULL : ARENA_MSG(arena, CommandInfo, .value = "work"),
        .executor_id = ARENA_MSG(arena, ExecutorID, .value = task->in_group ? "pod" : "worker"));
}

/* Returns NULL if the task does not fit into `offered`. */
static TaskInfo *describe_task(const struct sim_task *task, const Offer *offer,
                               struct resources *offered, struct arena *arena)
{
    AUTO_RESOURCES struct resources taken = { 0 };
    if (!take(offered, task->resources, &taken))
        return NULL;
    if (task->takes_volume)
        take_volume(offered, &taken);
    if (task->invalid)
        resources_put_scalar(&taken, "cpus", resources_amount(offered, "cpus") + 1000);
    struct resource_list list = resources_to_list(&taken, (struct resource_format){ 0 }, arena);
    CommandInfo *command = ARENA_MSG(arena, CommandInfo, .value = "work");
    HealthCheck *check = ARENA_MSG(arena, HealthCheck, .command = command, SET(delay_seconds, 1),
                                   SET(grace_period_seconds, 0), SET(consecutive_failures, 2));
    return ARENA_MSG(arena, TaskInfo, .name = task->id,
                     .task_id = ARENA_MSG(arena, TaskID, .value = task->id),
                     .agent_id = offer->agent_id, LIST(resources, list),
                     .command = task->in_executor ? NULL : command,
                     .health_check = task->is_checked ? check : NULL);
}

/* The first task decides whether this launches commands, an executor's tasks or a task group. */
static OfferOperation *describe_launch(const struct scheduler *scheduler, const Offer *offer,
                                       struct sim_task **tasks, size_t count, struct arena *arena)
{
    AUTO_RESOURCES struct resources offered = bag_of(RESOURCES_OF(offer, resources));
    bool has_executor = tasks[0]->in_executor || tasks[0]->in_group;
    ExecutorInfo *executor =
        has_executor ? describe_executor(scheduler, tasks[0], &offered, arena) : NULL;
    TaskGroupInfo *group = ARENA_MSG(arena, TaskGroupInfo);
    for (size_t i = 0; i < count; i++) {
        TaskInfo *info = describe_task(tasks[i], offer, &offered, arena);
        if (!info || (has_executor && !executor))
            return NULL;
        info->executor = tasks[0]->in_executor ? executor : NULL;
        PB_APPEND(arena, group, tasks, info);
    }
    if (tasks[0]->in_group)
        return ARENA_MSG(arena, OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH_GROUP),
                         .launch_group = ARENA_MSG(arena, OfferOperationLaunchGroup,
                                                   .executor = executor, .task_group = group));
    return ARENA_MSG(arena, OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
                     .launch = ARENA_MSG(arena, OfferOperationLaunch, .task_infos = group->tasks,
                                         .n_task_infos = group->n_tasks));
}

bool scheduler_launch(struct scheduler *scheduler, struct sim_task *task, double refuse_s)
{
    return scheduler_launch_all(scheduler, &task, 1, refuse_s);
}

bool scheduler_launch_all(struct scheduler *scheduler, struct sim_task **tasks, size_t count,
                          double refuse_s)
{
    struct held_offer *held = LIST_HEAD_OF(&scheduler->offers, struct held_offer, link);
    REQUIRE(scheduler->world, held, "%s has no offer to launch on", scheduler->name);
    AUTO_ARENA struct arena arena = { 0 };
    OfferOperation *launch = describe_launch(scheduler, held->offer, tasks, count, &arena);
    if (!launch)
        return false;
    for (size_t i = 0; i < count; i++) {
        tasks[i]->phase = PHASE_LAUNCHED;
        tasks[i]->told = TASK_STAGING;
        tasks[i]->launches++;
        tasks[i]->launched_ms = world_ms(scheduler->world);
    }
    driver_call(scheduler->driver,
                CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, .offer_ids = &held->offer->id,
                                           .n_offer_ids = 1, .operations = &launch,
                                           .n_operations = 1, .filters = FILTERS(refuse_s))));
    drop_offer(held);
    return true;
}

void scheduler_decline(struct scheduler *scheduler, double refuse_s)
{
    struct held_offer *held = LIST_HEAD_OF(&scheduler->offers, struct held_offer, link);
    REQUIRE(scheduler->world, held, "%s has no offer to decline", scheduler->name);
    driver_call(scheduler->driver,
                CALL(DECLINE, .decline = MSG(SchedulerCallDecline, .offer_ids = &held->offer->id,
                                             .n_offer_ids = 1, .filters = FILTERS(refuse_s))));
    drop_offer(held);
}
