/* Sequences of well-formed frames to the master's core, from agents, frameworks and an operator.
 * Whatever they say, the master must settle, and send and store only what can be read back. */
#include "common/base/text.h"
#include "common/resources/convert.h"
#include "master/config/blacklist_flags.h"
#include "master/core/master.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/generator.h"

enum { AGENTS = 2, FRAMEWORKS = 2, CLIENTS = AGENTS + FRAMEWORKS + 1, MAX_TURNS = 1000 };

static const char *const NAMES[CLIENTS] = { "host0", "host1", "alice", "bob", "olga" };

struct fuzz_peer {
    struct session *session;
    struct peer *peer; /* NULL while it is not connected */
    FrameworkID *id;
    Offer *offer;
};

struct session {
    struct generator generator;
    struct master *master;
    struct instant now;
    uint64_t batch;
    struct fuzz_peer clients[CLIENTS];
};

#define NEW_MSG(session, ...) ARENA_MSG(&(session)->generator.arena, __VA_ARGS__)

/* ---- Frames and records from the master */

static void *decoded(struct session *session, const void *message, struct error *err)
{
    AUTO_BUF struct buf packed = { 0 };
    pb_pack(message, &packed);
    return pb_decode(((const ProtobufCMessage *)message)->descriptor, packed.data, packed.length,
                     PB_MAX_FIELDS, &session->generator.arena, err);
}

static void *well_formed(struct session *session, const void *message)
{
    struct error err;
    void *copy = decoded(session, message, &err);
    EXPECT(copy, "from the master: %s", err.text);
    return copy;
}

static void on_frame(void *connection, const Frame *sent)
{
    struct fuzz_peer *client = connection;
    const Frame *frame = well_formed(client->session, sent);
    const SchedulerEvent *event = frame->body_case == FRAME_BODY_EVENT ? frame->event->event : NULL;
    generator_observe(&client->session->generator, frame);
    if (event && event->subscribed)
        client->id = event->subscribed->framework_id;
    if (event && event->offers && event->offers->n_offers)
        client->offer = event->offers->offers[0];
}

static void on_close(void *connection, const Refusal *refusal)
{
    struct fuzz_peer *client = connection;
    client->peer = NULL;
    if (refusal)
        well_formed(client->session, refusal);
}

static size_t backlog(void *connection UNUSED)
{
    return 0;
}

static void store(void *session, const void *record)
{
    well_formed(session, record);
}

static void end_batch(void *context, uint64_t batch)
{
    struct session *session = context;
    session->batch = batch;
}

static char *create_token(void *context UNUSED, struct arena *arena)
{
    return arena_strdup(arena, "token");
}

static void digest_token(const char *token, char digest[DIGEST_TEXT_SIZE])
{
    text_hex(digest, &(uint64_t){ hash_text(token, 0) }, sizeof(uint64_t));
}

static Certificate *issue(void *context UNUSED, ProtobufCBinaryData public_key UNUSED,
                          struct identity *subject UNUSED, struct arena *arena UNUSED,
                          struct error *err)
{
    error_set(err, "there is no CA");
    return NULL;
}

/* ---- Frames to the master */

static void send_frame(struct fuzz_peer *client, const Frame *frame)
{
    struct session *session = client->session;
    struct error err;
    const Frame *guarded = client->peer ? decoded(session, frame, &err) : NULL;
    if (!guarded)
        return;
    generator_observe(&session->generator, guarded);
    master_receive(session->master, client->peer, guarded, session->now);
}

static void call(struct fuzz_peer *client, SchedulerCall *body)
{
    FrameworkCall *wrapped = MSG(FrameworkCall, .call = body);
    body->framework_id = client->id;
    generator_fill(&client->session->generator, wrapped);
    send_frame(client, FRAME(CALL, .call = wrapped));
}

static struct resource_list parsed(struct session *session, const char *text)
{
    struct resource_list list = { 0 };
    struct error err;
    EXPECT(resource_list_parse(&list, text, "*", &session->generator.arena, &err) == 0, "%s",
           err.text);
    return list;
}

static void register_agent(struct fuzz_peer *client, const char *hostname)
{
    static const char *const sizes[] = { "cpus:4;mem:512;disk:256;ports:[31000-31003];cpus(a):1",
                                         "cpus:1;mem:128;gpus:1" };
    struct generator *generator = &client->session->generator;
    struct resource_list list = parsed(client->session, PICK(generator, sizes));
    AgentInfo *info = MSG(AgentInfo, .hostname = hostname, SET(port, 5051), LIST(resources, list));
    Registration *registration = MSG(Registration, .agent = info);
    generator_fill(generator, info);
    generator_fill(generator, registration);
    send_frame(client, FRAME(REGISTRATION, .registration = registration));
}

static void subscribe(struct fuzz_peer *client, const char *user)
{
    static const char *const roles[] = { "a", "*", "a/b" };
    struct generator *generator = &client->session->generator;
    if (generator_choose(generator, 4) == 3)
        client->id = NULL;
    FrameworkInfo *info = MSG(FrameworkInfo, .user = user, .name = user, .id = client->id,
                              .role = PICK(generator, roles));
    generator_fill(generator, info);
    call(client, CALL(SUBSCRIBE, .subscribe = MSG(SchedulerCallSubscribe, .framework_info = info)));
}

static void connect_client(struct session *session, size_t index)
{
    struct fuzz_peer *client = &session->clients[index];
    enum identity_kind kind = IDENTITY_OPERATOR;
    if (index < AGENTS)
        kind = IDENTITY_AGENT;
    else if (index < AGENTS + FRAMEWORKS)
        kind = IDENTITY_USER;
    struct identity identity = identity_of(kind, NAMES[index]);
    struct error err;
    client->session = session;
    client->peer = master_connect(session->master, &identity, client, session->now, &err);
    if (kind == IDENTITY_AGENT)
        register_agent(client, NAMES[index]);
    else if (kind == IDENTITY_USER)
        subscribe(client, NAMES[index]);
}

/* ---- The actions that an input chooses from */

static struct fuzz_peer *some_framework(struct session *session)
{
    return &session->clients[AGENTS + generator_choose(&session->generator, FRAMEWORKS)];
}

static void reconnect(struct session *session)
{
    size_t index = generator_choose(&session->generator, CLIENTS);
    struct fuzz_peer *client = &session->clients[index];
    if (client->peer)
        master_disconnect(session->master, client->peer, generator_choose(&session->generator, 2),
                          session->now);
    client->peer = NULL;
    if (generator_choose(&session->generator, 4) < 3)
        connect_client(session, index);
}

static void send_any_frame(struct session *session)
{
    const ProtobufCMessageDescriptor *type = Frame_DESCRIPTOR;
    struct fuzz_peer *client = &session->clients[generator_choose(&session->generator, CLIENTS)];
    Frame *frame = MSG(Frame, SET(request, 1));
    generator_add_field(&session->generator, frame,
                        &type->fields[generator_choose(&session->generator, type->n_fields)]);
    send_frame(client, frame);
}

/* Sets `type`, and the field that goes with it: `decline` for DECLINE. */
static void generate_typed(struct generator *generator, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const ProtobufCFieldDescriptor *kind =
        protobuf_c_message_descriptor_get_field_by_name(type, "type");
    generator_add_field(generator, message, kind);
    const char *name = pb_enum_name(kind->descriptor, *(int *)pb_value(message, kind, 0));
    for (size_t i = 0; i < type->n_fields; i++) {
        if (strcasecmp(type->fields[i].name, name) == 0)
            generator_add_field(generator, message, &type->fields[i]);
    }
}

static void send_any_call(struct session *session)
{
    SchedulerCall *body = MSG(SchedulerCall);
    generate_typed(&session->generator, &body->base);
    call(some_framework(session), body);
}

/* Returns a piece of one of the offer's resources, perhaps with more fields set. */
static Resource *piece_of(struct session *session, const Offer *offer)
{
    struct generator *generator = &session->generator;
    Resource *piece = arena_copy(&generator->arena,
                                 offer->resources[generator_choose(generator, offer->n_resources)],
                                 sizeof(*piece));
    if (piece->scalar && generator_choose(generator, 4) < 3)
        piece->scalar = NEW_MSG(session, ValueScalar, .value = piece->scalar->value / 4);
    size_t change = generator_choose(generator, 4);
    if (change == 1) {
        piece->role = "a";
        piece->reservation = NEW_MSG(session, ResourceReservationInfo);
    } else if (change == 2) {
        piece->disk = NEW_MSG(
            session, ResourceDiskInfo,
            .persistence = NEW_MSG(session, ResourceDiskInfoPersistence, .id = "volume"),
            .volume = NEW_MSG(session, Volume, .container_path = "data", .mode = VOLUME_MODE_RW));
    } else if (change == 3) {
        generator_fill(generator, piece);
    }
    return piece;
}

static void accept_offer(struct session *session)
{
    struct generator *generator = &session->generator;
    struct fuzz_peer *client = some_framework(session);
    Offer *offer = client->offer;
    if (!offer || !offer->n_resources)
        return;
    TaskInfo *task = NEW_MSG(session, TaskInfo, .name = "task", .agent_id = offer->agent_id,
                             .task_id = NEW_MSG(session, TaskID, .value = PICK(generator, NAMES)));
    for (size_t left = 1 + generator_choose(generator, 2); left > 0; left--)
        PB_APPEND(&generator->arena, task, resources, piece_of(session, offer));
    CommandInfo *command = NEW_MSG(session, CommandInfo, .value = "true");
    ExecutorInfo *executor = NEW_MSG(session, ExecutorInfo, .command = command,
                                     .executor_id = NEW_MSG(session, ExecutorID, .value = "e"));
    task->command = generator_choose(generator, 2) ? NULL : command;
    task->executor = task->command ? NULL : executor;
    generator_fill(generator, task);
    generator_observe(generator, task);
    OfferOperation *operation = MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH));
    OfferOperationLaunch *launch =
        MSG(OfferOperationLaunch, .task_infos = &task, .n_task_infos = 1);
    if (generator_choose(generator, 2))
        generate_typed(generator, &operation->base);
    else
        operation->launch = launch;
    generator_fill(generator, operation);
    SchedulerCallAccept *accept =
        MSG(SchedulerCallAccept, .offer_ids = &offer->id, .n_offer_ids = 1,
            .operations = &operation, .n_operations = 1);
    generator_fill(generator, accept);
    call(client, CALL(ACCEPT, .accept = accept));
}

static void report_status(struct session *session)
{
    static const TaskState states[] = { TASK_RUNNING,  TASK_FINISHED, TASK_FAILED, TASK_KILLED,
                                        TASK_STARTING, TASK_LOST,     TASK_UNKNOWN };
    static uint8_t uuid[UUID_SIZE];
    struct generator *generator = &session->generator;
    const RunLaunch *launch = generator_recall(generator, RunLaunch_DESCRIPTOR);
    if (!launch)
        return;
    TaskState state = PICK(generator, states);
    RunUpdate *update =
        MSG(RunUpdate, .run_id = launch->run_id, .latest = MSG(RunState, .state = state),
            .status = MSG(TaskStatus, .task_id = launch->task->task_id, .state = state,
                          .agent_id = launch->task->agent_id, .has_uuid = true,
                          .uuid = { sizeof(uuid), uuid }),
            SET(sequence, (uint32_t)(1 + generator_choose(generator, 3))));
    generator_fill(generator, update->latest);
    generator_fill(generator, update);
    send_frame(&session->clients[generator_choose(generator, AGENTS)],
               FRAME(UPDATE, .update = update));
}

static int64_t settle(struct session *session)
{
    for (int turn = 0;; turn++) {
        uint64_t batch = session->batch;
        int64_t deadline_ms = master_settle(session->master, session->now);
        if (session->batch != batch)
            master_committed(session->master, session->batch, session->now);
        else if (deadline_ms > session->now.monotonic_ms)
            return deadline_ms;
        EXPECT(turn < MAX_TURNS, "the master spins");
    }
}

static void pass_time(struct session *session)
{
    for (size_t left = 1 + generator_choose(&session->generator, 8); left > 0; left--) {
        int64_t step_ms = MIN(settle(session) - session->now.monotonic_ms, (int64_t)HOUR_MS);
        session->now.monotonic_ms += step_ms;
        session->now.wall_ms += step_ms;
    }
}

void fuzz_core(const uint8_t *data, size_t size)
{
    static void (*const actions[])(struct session *) = { accept_offer,  report_status,
                                                         send_any_call, send_any_frame,
                                                         reconnect,     pass_time };
    struct master_config config = {
        .hostname = "master",
        .ip = "10.0.0.1",
        .min_allocatable_resources = "cpus:0.01|mem:32",
        .offer_timeout_ms = 10 * SECOND_MS,
        .agent_ping_timeout_ms = 15 * SECOND_MS,
        .max_agent_ping_timeouts = 5,
        .registry_max_agent_age_ms = 5 * MINUTE_MS,
        .max_completed_frameworks = 2,
        .max_completed_tasks = 2,
        .max_events = 2,
    };
    AUTO_FREE struct session *session = NEW(struct session, .now = { .wall_ms = DAY_MS });
    struct master_io io = {
        .send = on_frame,
        .close = on_close,
        .backlog = backlog,
        .store = { .context = session, .write = store, .end_batch = end_batch },
        .authority = { .create_token = create_token, .digest_token = digest_token, .issue = issue },
    };
    struct error err;
    flags_set_defaults(blacklist_flags, &config.blacklist, &session->generator.arena);
    session->master = master_create(&config, &io, session->now, &err);
    EXPECT(session->master, "%s", err.text);
    for (size_t i = 0; i < CLIENTS; i++)
        connect_client(session, i);
    settle(session);
    session->generator.data = data;
    session->generator.left = size;
    while (session->generator.left) {
        void (*action)(struct session *) = PICK(&session->generator, actions);
        action(session);
        if (generator_choose(&session->generator, 4) < 3)
            settle(session);
    }
    settle(session);
    master_destroy(session->master);
    arena_free(&session->generator.arena);
}
