#include "agent/driver.h"

#include "agent/api/executor_api.h"
#include "agent/api/server.h"
#include "agent/core/disk.h"
#include "agent/host/disk_quota.h"
#include "agent/host/spool.h"
#include "agent/host/volume_gc.h"
#include "agent/launch/detect.h"
#include "agent/launch/launcher.h"
#include "agent/link/backpressure.h"
#include "agent/link/doctor.h"
#include "agent/link/input.h"
#include "agent/link/usage.h"
#include "agent/runtime/work_dir.h"
#include "agent/store/schema.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/tls.h"

struct node_driver {
    struct event_base *base;
    struct node_driver_settings settings;
    char *endpoint;
    struct node *node;
    struct db *db;
    struct launcher *launcher;
    struct master_client *master_client;
    struct output_server *output;
    struct input_server *input;
    struct backpressure *backpressure;
    struct executor_api *api;
    struct api_server *api_server;
    struct host_checks *checks;
    struct usage_server *usage;
    struct sandbox_gc *sandbox_gc;
    struct disk_quota *quota; /* NULL unless it is enforced */
    struct volume_gc *volume_gc;
    struct doctor_server *doctor;
    struct event *settle;
    int64_t certificate_expiry_ms;
    int64_t recovery_ms;
    char *store_error;
    char *host_error;
    bool failed;
};

static void settle(CALLBACK_OF(argument))
{
    struct node_driver *driver = argument;
    event_at(driver->settle, node_settle(driver->node, clock_now()));
    if (node_has_shut_down(driver->node))
        event_base_loopbreak(driver->base);
}

/* Returns the core when it is about to be given an input, and has it settled once the loop's turn
 * is over. */
static struct node *feed(void *argument)
{
    struct node_driver *driver = argument;
    event_soon(driver->settle);
    return driver->node;
}

static void on_fatal(void *argument, const char *message)
{
    struct node_driver *driver = argument;
    log_error("agent cannot go on reason=%s", message);
    driver->failed = true;
    event_base_loopbreak(driver->base);
}

/* ---- The master */

static void set_endpoint(struct node_driver *driver, const char *ip)
{
    free(driver->endpoint);
    driver->endpoint =
        xasprintf("%s:%d", strchr(ip, ':') ? "127.0.0.1" : ip, driver->settings.info->port);
    driver->settings.launch.endpoint = driver->endpoint;
}

static void send_frame(void *argument, const Frame *frame)
{
    struct node_driver *driver = argument;
    master_client_send(driver->master_client, frame);
}

static size_t backlog(void *argument)
{
    const struct node_driver *driver = argument;
    return master_client_backlog(driver->master_client);
}

static bool is_congested(void *driver)
{
    return backlog(driver) > 4 * (size_t)MAX_EXECUTOR_PAYLOAD;
}

static int on_up(void *argument, const struct address *local, uint64_t epoch, struct error *err)
{
    struct node_driver *driver = argument;
    struct ip_text seen = address_ip(local);
    const char *ip = driver->settings.ip ? driver->settings.ip : seen.text;
    set_endpoint(driver, ip);
    return node_connected(feed(driver), ip, epoch, err);
}

static void on_frame(void *argument, const Frame *frame)
{
    struct node_driver *driver = argument;
    backpressure_note_frame(driver->backpressure);
    if (frame->body_case == FRAME_BODY_READ_RUN && frame->read_run->input)
        input_serve(driver->input, frame);
    else if (frame->body_case == FRAME_BODY_READ_RUN)
        output_serve(driver->output, frame);
    else if (frame->body_case == FRAME_BODY_READ_USAGE)
        usage_serve(driver->usage, frame->request);
    else if (frame->body_case == FRAME_BODY_EXAMINE)
        doctor_server_serve(driver->doctor, frame);
    else if (frame->body_case == FRAME_BODY_ACCESS)
        api_server_set_access(driver->api_server, frame->access);
    else if (frame->body_case == FRAME_BODY_WIPE_VOLUME)
        volume_gc_serve(driver->volume_gc, frame->wipe_volume);
    else
        node_receive(feed(driver), frame, clock_now());
}

static void on_down(void *argument)
{
    struct node_driver *driver = argument;
    backpressure_note_master_absent(driver->backpressure);
    input_drop_requests(driver->input);
    output_drop_requests(driver->output);
    usage_drop_requests(driver->usage);
    doctor_server_drop_requests(driver->doctor);
    node_disconnected(feed(driver));
}

static void on_credential(void *argument, const struct credential *served, int64_t expires_ms)
{
    struct node_driver *driver = argument;
    struct error err;
    SSL_CTX *tls = tls_server_context(served, &err);
    driver->certificate_expiry_ms = expires_ms;
    if (tls)
        listener_set_tls(driver->settings.listener, tls);
    else
        log_error("certificate not used for HTTPS reason=%s", err.text);
}

/* ---- Channels */

static bool is_live(void *argument, const char *run_id)
{
    const struct node_driver *driver = argument;
    return node_run_is_live(driver->node, run_id);
}

static bool has_run(void *node, const char *run_id)
{
    return node_has_run(node, run_id);
}

static bool has_attached_runs(void *argument)
{
    const struct node_driver *driver = argument;
    return node_has_attached_runs(driver->node);
}

static void drop_spool(void *argument, const char *run_id)
{
    struct node_driver *driver = argument;
    output_drop_spool(driver->output, run_id);
}

static int open_channels(struct node_driver *driver, struct error *err)
{
    static const struct channel_handlers handlers = { .send = send_frame,
                                                      .backlog = backlog,
                                                      .is_live = is_live };
    static const struct backpressure_handlers master_handlers = { .send = send_frame,
                                                                  .has_attached_runs =
                                                                      has_attached_runs };
    const struct launch_settings *launch = &driver->settings.launch;
    driver->output = output_server_create(driver->base, launch->work_dir, launch->min_free_disk,
                                          &handlers, driver);
    driver->input = input_server_create(driver->base, launch->work_dir, &handlers, driver);
    driver->backpressure =
        backpressure_create(driver->base, launch->work_dir, &master_handlers, driver);
    return spool_prepare_all(launch->work_dir, has_run, driver->node, err);
}

/* ---- The launcher */

static void supervise(void *argument, const RunLaunch *launch, const struct limits *limits,
                      bool may_start)
{
    struct node_driver *driver = argument;
    launcher_supervise(driver->launcher, launch, limits, may_start);
}

static void resize(void *argument, const char *run_id, const struct limits *limits)
{
    struct node_driver *driver = argument;
    launcher_resize(driver->launcher, run_id, limits);
}

static void probe(void *argument, const RunLaunch *launch, const struct limits *limits,
                  enum probe_kind kind)
{
    struct node_driver *driver = argument;
    launcher_probe(driver->launcher, launch, limits, kind);
}

static void kill_run(void *argument, const char *run_id, int64_t grace_ms)
{
    struct node_driver *driver = argument;
    launcher_kill(driver->launcher, run_id, grace_ms);
}

static void release(void *argument, const char *run_id)
{
    struct node_driver *driver = argument;
    launcher_release(driver->launcher, run_id);
}

static void on_started(void *argument, const char *run_id, uint32_t pid)
{
    struct node_driver *driver = argument;
    node_run_started(feed(driver), run_id, pid, clock_now());
    output_run_changed(driver->output, run_id);
}

static void on_contained(void *driver, const char *run_id, const char *container_id,
                         const char *address)
{
    node_run_contained(feed(driver), run_id, container_id, address);
}

static void on_busy(void *driver, const char *run_id, const Activity *activity)
{
    node_run_busy(feed(driver), run_id, activity);
}

static void handle_end(void *argument, const char *run_id, uint32_t pid, const struct run_end *end)
{
    struct node_driver *driver = argument;
    node_run_ended(feed(driver), run_id, pid, end, clock_now());
    sandbox_gc_note_end(driver->sandbox_gc, run_id, end->killed);
    if (end->ending == RUN_NOT_STARTED)
        host_checks_check_disk_now(driver->checks);
    output_run_changed(driver->output, run_id);
}

static void on_ended(void *argument, const char *run_id, uint32_t pid, const struct run_end *end)
{
    struct node_driver *driver = argument;
    if (driver->quota)
        disk_quota_check_end(driver->quota, run_id, pid, end, handle_end);
    else
        handle_end(driver, run_id, pid, end);
}

static void on_resized(void *driver, const char *run_id, enum resize_result result,
                       const char *problem)
{
    node_run_resized(feed(driver), run_id, result, problem, clock_now());
}

static void on_probed(void *driver, const char *run_id, enum probe_kind kind,
                      const struct probe_result *result)
{
    node_run_probed(feed(driver), run_id, kind, result, clock_now());
}

static void on_retry(void *driver, const char *run_id)
{
    node_retry_start(feed(driver), run_id);
}

static void on_restarted(void *driver)
{
    node_supervisor_restarted(feed(driver));
}

/* ---- Readers over HTTP */

static struct node *node_to_read(void *argument)
{
    const struct node_driver *driver = argument;
    return driver->node;
}

static struct api_server_readings take_readings(void *argument)
{
    const struct node_driver *driver = argument;
    return (struct api_server_readings){ .certificate_expiry_ms = driver->certificate_expiry_ms,
                                         .recovery_ms = driver->recovery_ms,
                                         .sandboxes = sandbox_gc_counts(driver->sandbox_gc) };
}

static bool ask_master(void *argument, const Frame *frame, master_connection_answer_fn *on_answer,
                       void *context)
{
    struct node_driver *driver = argument;
    return master_client_ask(driver->master_client, frame, on_answer, context);
}

static struct api_server *create_api_server(struct node_driver *driver)
{
    const struct node_driver_settings *settings = &driver->settings;
    struct api_server_settings api_server = {
        .context = driver,
        .node = node_to_read,
        .read = take_readings,
        .ask_master = ask_master,
        .executors = driver->api,
        .limits = settings->limits,
        .sandbox_gc = &settings->sandbox_gc,
        .info = settings->info,
        .work_dir = settings->launch.work_dir,
        .master = settings->master_client.master,
        .flags = settings->flags,
        .loopback = settings->loopback,
        .admits_no_anonymous = settings->admits_no_anonymous,
    };
    return api_server_create(driver->base, &api_server);
}

/* ---- The database */

static void on_committed(void *argument, uint64_t batch)
{
    struct node_driver *driver = argument;
    node_committed(feed(driver), batch, clock_now());
    executor_api_committed(driver->api);
}

/* If both the store and the host have an error, the core tells the master only of the store's. But
 * the host's is the cause, so it is added here. */
static void report_store_error(struct node_driver *driver)
{
    AUTO_FREE char *both = driver->store_error && driver->host_error
                               ? xasprintf("%s, and %s", driver->store_error, driver->host_error)
                               : NULL;
    node_set_store_error(feed(driver), text_or(both, driver->store_error));
}

static void on_store_error(void *argument, const char *error)
{
    struct node_driver *driver = argument;
    replace_string(&driver->store_error, error);
    report_store_error(driver);
    host_checks_check_disk_now(driver->checks);
}

/* ---- The host and its disk */

static void on_host_health(void *argument, const char *error, const char *fault)
{
    struct node_driver *driver = argument;
    node_set_host_health(feed(driver), error, fault);
    if (text_equal(error, driver->host_error))
        return;
    replace_string(&driver->host_error, error);
    if (error)
        output_wake_readers(driver->output);
    if (driver->store_error)
        report_store_error(driver);
}

static void on_space(void *argument, struct disk_space disk)
{
    struct node_driver *driver = argument;
    sandbox_gc_note_space(driver->sandbox_gc, disk);
}

/* The master's next frame takes the lock again, on the new directory. */
static void on_new_spool(void *argument)
{
    struct node_driver *driver = argument;
    backpressure_note_master_absent(driver->backpressure);
}

static void on_holder(void *argument, const char *holder)
{
    struct node_driver *driver = argument;
    host_checks_set_holder(driver->checks, holder);
}

static void watch_host(struct node_driver *driver)
{
    static const struct host_check_handlers check_handlers = { .on_health = on_host_health,
                                                               .on_space = on_space,
                                                               .on_new_spool = on_new_spool };
    static const struct sandbox_gc_handlers gc_handlers = { .feed = feed, .on_holder = on_holder };
    const struct node_driver_settings *settings = &driver->settings;
    driver->checks = host_checks_create(driver->base, &settings->checks, &check_handlers, driver);
    driver->sandbox_gc =
        sandbox_gc_create(driver->base, &settings->sandbox_gc, &gc_handlers, driver);
    if (settings->sandbox_gc.enforces_disk)
        driver->quota = disk_quota_create(driver->base, &settings->sandbox_gc, feed, driver);
}

/* ---- Start and end */

static int restore(void *node, const void *record, struct error *err)
{
    return node_restore(node, record, err);
}

static void create_node(struct node_driver *driver)
{
    const struct node_driver_settings *settings = &driver->settings;
    const struct gpus *gpus = &settings->launch.confinement.gpus;
    AUTO_FREE char *boot_id = detect_boot_id();
    struct node_io io = {
        .context = driver,
        .send = send_frame,
        .supervise = supervise,
        .kill = kill_run,
        .release = release,
        .store = db_sink(driver->db),
        .send_event = executor_api_send_event,
        .end_stream = executor_api_end_stream,
        .resize = resize,
        .probe = probe,
        .drop_spool = drop_spool,
    };
    driver->node =
        node_create(settings->info, boot_id, settings->launch.executor_timeouts, &io, clock_now());
    node_set_gpus(driver->node, gpus->offered_ids, gpus->offered,
                  confinement_denies_gpus(&settings->launch.confinement));
    node_set_typed_attributes(driver->node, settings->typed_attributes);
}

static int start(struct node_driver *driver, struct error *err)
{
    static const struct master_client_handlers master_client_handlers = {
        .on_up = on_up,
        .on_frame = on_frame,
        .on_down = on_down,
        .on_fatal = on_fatal,
        .on_credential = on_credential,
    };
    static const struct launcher_handlers launcher_handlers = {
        .on_busy = on_busy,
        .on_contained = on_contained,
        .on_started = on_started,
        .on_ended = on_ended,
        .on_resized = on_resized,
        .on_probed = on_probed,
        .on_retry = on_retry,
        .on_restarted = on_restarted,
        .on_fatal = on_fatal,
    };
    const struct node_driver_settings *settings = &driver->settings;
    AUTO_FREE char *path = xasprintf("%s/agent.db", settings->launch.work_dir);
    struct db_handlers db_handlers = { .on_committed = on_committed,
                                       .on_error = on_store_error,
                                       .context = driver };

    work_dir_spread_out(settings->launch.work_dir);
    driver->db = db_open(driver->base, path, &agent_schema, db_handlers, err);
    if (!driver->db)
        return -1;
    create_node(driver);
    if (db_load(driver->db, restore, driver->node, err) < 0 || open_channels(driver, err) < 0)
        return -1;
    watch_host(driver);
    driver->usage =
        usage_server_create(driver->base, settings->launch.work_dir, send_frame, driver);
    driver->volume_gc = volume_gc_create(driver->base, settings->info, settings->launch.work_dir,
                                         send_frame, driver);
    driver->doctor =
        doctor_server_create(driver->base, settings->launch.work_dir, send_frame, driver);
    doctor_server_set_gpu_trouble(driver->doctor, settings->launch.confinement.gpus.trouble);
    driver->launcher =
        launcher_create(driver->base, &settings->launch, &launcher_handlers, driver, err);
    if (!driver->launcher || node_start(feed(driver), err) < 0)
        return -1;
    driver->master_client = master_client_create(driver->base, &settings->master_client,
                                                 &master_client_handlers, driver, err);
    return driver->master_client ? 0 : -1;
}

struct node_driver *node_driver_create(struct event_base *base,
                                       const struct node_driver_settings *settings,
                                       struct error *err)
{
    struct node_driver *driver = NEW(struct node_driver, .base = base, .settings = *settings);
    driver->settle = evtimer_new(base, settle, driver);
    driver->api = executor_api_create((struct executor_api_owner){
        .context = driver, .feed = feed, .is_congested = is_congested });
    driver->api_server = create_api_server(driver);
    set_endpoint(driver, settings->ip ? settings->ip : "127.0.0.1");
    int64_t began_ms = clock_monotonic_ms();
    int result = start(driver, err);
    driver->recovery_ms = clock_monotonic_ms() - began_ms;
    if (result == 0)
        return driver;
    node_driver_destroy(driver);
    return NULL;
}

void node_driver_destroy(struct node_driver *driver)
{
    if (!driver)
        return;
    api_server_destroy(driver->api_server);
    executor_api_destroy(driver->api);
    host_checks_destroy(driver->checks);
    sandbox_gc_destroy(driver->sandbox_gc);
    disk_quota_destroy(driver->quota);
    doctor_server_destroy(driver->doctor);
    volume_gc_destroy(driver->volume_gc);
    usage_server_destroy(driver->usage);
    backpressure_destroy(driver->backpressure);
    input_server_destroy(driver->input);
    output_server_destroy(driver->output);
    master_client_destroy(driver->master_client);
    launcher_destroy(driver->launcher);
    node_destroy(driver->node);
    db_close(driver->db);
    event_free(driver->settle);
    free(driver->endpoint);
    free(driver->store_error);
    free(driver->host_error);
    free(driver);
}

void node_driver_serve(struct node_driver *driver, struct connection *connection)
{
    api_server_serve(driver->api_server, connection);
}

void node_driver_reload(struct node_driver *driver)
{
    master_client_reload(driver->master_client);
}

void node_driver_announce_stop(struct node_driver *driver)
{
    node_announce_stop(driver->node);
    master_client_flush(driver->master_client);
}

void node_driver_shut_down(struct node_driver *driver)
{
    node_shut_down(feed(driver), clock_now());
}

bool node_driver_has_failed(const struct node_driver *driver)
{
    return driver->failed;
}
