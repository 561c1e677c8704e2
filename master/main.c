/* mezzo-master: puts the core together with its store, its keys and its listeners. */
#include <errno.h>
#include <libgen.h>
#include <signal.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/client/destination.h"
#include "common/daemon/sd_notify.h"
#include "common/loop/worker.h"
#include "master/api/agent_requests.h"
#include "master/auth/logins.h"
#include "master/failover/import.h"
#include "master/leadership.h"
#include "master/store/schema.h"

struct daemon {
    struct master_options options;
    struct event_base *base;
    struct signal_handlers signals;
    struct server server;
    struct listener *listener;
    struct db *db;
    struct keyring keyring;
    struct leadership leadership;
    struct event *daily_reload;
};

struct reload {
    struct work_item work;
    struct daemon *daemon;
    struct keyring keyring;
    int result;
    struct error err;
};

static void load_keys(struct work_item *work)
{
    struct reload *reload = CONTAINER_OF(work, struct reload, work);
    reload->result = keyring_load(&reload->keyring, &reload->daemon->options.files, &reload->err);
}

static int install_keys(struct reload *reload)
{
    if (reload->result < 0 || !reload->daemon->listener) {
        keyring_free(&reload->keyring);
        return -1;
    }
    return leadership_install_keyring(&reload->daemon->leadership, reload->keyring, &reload->err);
}

static void on_keys_loaded(struct work_item *work)
{
    AUTO_FREE struct reload *reload = CONTAINER_OF(work, struct reload, work);
    if (install_keys(reload) < 0 && reload->daemon->listener)
        log_error("certificates not reloaded reason=%s effect=the earlier ones stay in use",
                  reload->err.text);
}

struct password_reload {
    struct work_item work;
    struct daemon *daemon;
    struct passwords *passwords;
    struct error err;
};

static void load_passwords(struct work_item *work)
{
    struct password_reload *reload = CONTAINER_OF(work, struct password_reload, work);
    reload->passwords = passwords_load(reload->daemon->options.credentials, &reload->err);
}

static void on_passwords_loaded(struct work_item *work)
{
    AUTO_FREE struct password_reload *reload = CONTAINER_OF(work, struct password_reload, work);
    struct server *server = &reload->daemon->server;
    if (!reload->passwords) {
        log_error("credentials not reloaded reason=%s effect=the earlier ones stay in use",
                  reload->err.text);
        return;
    }
    passwords_destroy(server->passwords);
    server->passwords = reload->passwords;
    server_review_principals(server);
    log_info("credentials reloaded path=%s", reload->daemon->options.credentials);
}

static void on_reload(CALLBACK_OF(argument))
{
    struct daemon *daemon = argument;
    struct reload *keys =
        NEW(struct reload, .work = { .run = load_keys, .done = on_keys_loaded }, .daemon = daemon);
    worker_submit(daemon->server.lookups, &keys->work);
    if (daemon->options.credentials) {
        struct password_reload *passwords =
            NEW(struct password_reload,
                .work = { .run = load_passwords, .done = on_passwords_loaded }, .daemon = daemon);
        worker_submit(daemon->server.lookups, &passwords->work);
    }
    event_after(daemon->daily_reload, DAY_MS);
}

static void on_hangup(evutil_socket_t number, short what, void *argument)
{
    const struct daemon *daemon = argument;
    if (daemon->options.acls)
        log_warn("ACLs not reloaded reason=--acls is read at the start remedy=restart the master; "
                 "tasks keep running");
    on_reload(number, what, argument);
}

static void on_stop(CALLBACK_OF(argument))
{
    struct daemon *daemon = argument;
    leadership_retire(&daemon->leadership);
}

static int listen_on_socket(struct daemon *daemon, const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);
    daemon->options.socket = path;
    if (make_directories(dirname(copy), 0755, err) < 0 ||
        listener_listen_unix(daemon->listener, path, err) < 0)
        return -1;
    daemon->server.socket_path = realpath(path, NULL);
    return 0;
}

static int start_listening(struct daemon *daemon, struct error *err)
{
    struct master_options *options = &daemon->options;
    options->port =
        listener_listen_tcp(daemon->listener, options->daemon.ip, (uint16_t)options->port, err);
    if (options->port < 0)
        return -1;
    if (options->socket)
        return listen_on_socket(daemon, options->socket, err);
    if (listen_on_socket(daemon, SYSTEM_SOCKET, err) == 0)
        return 0;
    const char *fallback =
        arena_printf(&options->flags.arena, "%s/%s", options->daemon.work_dir, SOCKET_NAME);
    log_warn("socket moved reason=%s effect=masterctl needs --master=unix:%s", err->text, fallback);
    return listen_on_socket(daemon, fallback, err);
}

static int prepare(struct daemon *daemon, struct error *err)
{
    struct master_options *options = &daemon->options;
    signal_handle(&daemon->signals, daemon->base, SIGTERM, on_stop, daemon);
    signal_handle(&daemon->signals, daemon->base, SIGINT, on_stop, daemon);
    signal_handle(&daemon->signals, daemon->base, SIGHUP, on_hangup, daemon);
    daemon->daily_reload = evtimer_new(daemon->base, on_reload, daemon);
    event_after(daemon->daily_reload, DAY_MS);
    options->server.loopback = options->daemon.loopback;
    server_init(&daemon->server, daemon->base, &options->server, &options->limits);
    daemon->server.on_clock_step = daemon->daily_reload;
    if (options->credentials)
        daemon->server.passwords = passwords_load(options->credentials, err);
    if ((options->credentials && !daemon->server.passwords) ||
        daemon_prepare(&options->daemon, &options->flags.arena, err) < 0)
        return -1;

    daemon->server.database_path = xasprintf("%s/master.db", options->daemon.work_dir);
    daemon->db = db_open(daemon->base, daemon->server.database_path, &master_schema,
                         leadership_db_handlers(&daemon->server), err);
    if (!daemon->db)
        return -1;

    daemon->listener =
        listener_create(daemon->base, &options->limits, server_on_arrival, &daemon->server);
    daemon->server.listener = daemon->listener;
    options->files.work_dir = options->daemon.work_dir;
    options->files.hostname = options->daemon.hostname;
    leadership_find_address(options);
    daemon->server.keyring = &daemon->keyring;
    daemon->server.agent_requests = agent_requests_create(&daemon->server, &options->files);
    daemon->leadership = (struct leadership){ .options = options,
                                              .server = &daemon->server,
                                              .listener = daemon->listener,
                                              .db = daemon->db,
                                              .keyring = &daemon->keyring };
    struct reload first = { .daemon = daemon };
    load_keys(&first.work);
    return install_keys(&first) < 0 ? error_set(err, "%s", first.err.text) : 0;
}

static int serve(struct daemon *daemon, struct error *err)
{
    struct master_options *options = &daemon->options;
    if (start_listening(daemon, err) < 0 || leadership_start(&daemon->leadership, err) < 0)
        return -1;
    server_start(&daemon->server, daemon_flag_values(&options->flags, &options->flags.arena));
    log_info("master started id=%s port=%d socket=%s version=%s",
             master_info(daemon->server.master)->id, (int)options->port, options->socket,
             MEZZO_VERSION);
    sd_notify_run_loop(daemon->base);
    log_info("master stopping effect=tasks keep running");
    return 0;
}

static int import(struct daemon *daemon, struct error *err)
{
    struct election_settings settings = leadership_election_settings(&daemon->leadership);
    return import_state(daemon->base, &settings, err);
}

static void stop(struct daemon *daemon)
{
    election_destroy(daemon->server.election);
    listener_destroy(daemon->listener);
    daemon->listener = NULL;
    server_free(&daemon->server);
    master_destroy(daemon->server.master);
    db_close(daemon->db);
    leadership_free(&daemon->leadership);
    keyring_free(&daemon->keyring);
    event_free(daemon->daily_reload);
    signal_handlers_free(&daemon->signals);
    event_base_free(daemon->base);
    master_options_free(&daemon->options);
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    struct error err;
    master_options_parse(&daemon.options, argc, argv);
    daemon.base = loop_create();
    bool imports = daemon.options.zk_import;
    int result = prepare(&daemon, &err);
    if (result == 0)
        result = imports ? import(&daemon, &err) : serve(&daemon, &err);
    if (result < 0)
        log_error("%s reason=%s", imports ? "state not imported" : "master cannot start", err.text);
    stop(&daemon);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
