#include "master/leadership.h"

#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "master/api/agent_requests.h"
#include "master/api/backups.h"
#include "master/api/operator_events.h"
#include "master/api/standby.h"
#include "master/auth/signing.h"
#include "master/failover/master_id.h"
#include "master/store/table_classes.h"

/* ---- Keys */

static int use_keyring(struct leadership *leadership, struct error *err)
{
    const struct issuer *current = &leadership->keyring->current;
    struct shared_keys keys = signing_shared_keys(leadership->keyring);
    if (leadership->server->election)
        election_set_keys(leadership->server->election, &keys);
    SSL_CTX *tls = signing_tls_context(leadership->keyring, err);
    if (!tls)
        return -1;
    listener_set_tls(leadership->listener, tls);
    leadership->server->certificate_expires_ms =
        MIN(certificate_expiry_ms(current->own.certificate),
            certificate_expiry_ms(current->ca.certificate));
    return 0;
}

static bool has_ca(const struct keyring *keyring, const char *name)
{
    return text_equal(keyring->names.current, name) || text_equal(keyring->names.next, name);
}

/* Refuses a keyring that lacks the CA that signs. The state in ZooKeeper, and a rotation that has
 * switched, both rest on that CA. */
static int check_successor(const struct leadership *leadership, const struct keyring *loaded,
                           struct error *err)
{
    const struct ca_names *names = &leadership->keyring->names;
    if (names->next_signs && !has_ca(loaded, names->next))
        return error_set(err, "tls/next-ca.pem is no longer the CA that the cluster switched to");
    if (leadership->server->election && !names->next_signs && !has_ca(loaded, names->current))
        return error_set(err, "the CA has changed; use `masterctl ca rotate`, or restart");
    return 0;
}

int leadership_install_keyring(struct leadership *leadership, struct keyring loaded,
                               struct error *err)
{
    if (leadership->rotation)
        keyring_apply_rotation(&loaded, &leadership->options->files, leadership->rotation);
    SSL_CTX *trial = signing_tls_context(&loaded, err);
    bool can_serve = trial != NULL;
    SSL_CTX_free(trial);
    if (!can_serve || check_successor(leadership, &loaded, err) < 0) {
        keyring_free(&loaded);
        return -1;
    }
    keyring_free(leadership->keyring);
    *leadership->keyring = loaded;
    if (use_keyring(leadership, err) < 0)
        return -1;
    log_info("certificates loaded expires=%s",
             format_time(leadership->server->certificate_expires_ms).text);
    return 0;
}

static const char *prepare_rotation(void *argument, struct arena *arena, struct error *err)
{
    struct leadership *leadership = argument;
    if (keyring_prepare_next(leadership->keyring, &leadership->options->files, err) < 0 ||
        use_keyring(leadership, err) < 0)
        return NULL;
    char *wrapped = arena_alloc(arena, DIGEST_TEXT_SIZE);
    signing_wrap_run_key(leadership->keyring, wrapped);
    return wrapped;
}

static const char *find_obstacle(void *argument, bool needs_next_ca, struct arena *arena)
{
    struct election *election = ((struct leadership *)argument)->server->election;
    return election ? election_rotation_obstacle(election, needs_next_ca, arena) : NULL;
}

static void follow_rotation(void *argument, const RotationRow *rotation)
{
    struct leadership *leadership = argument;
    struct error err;
    if (!keyring_apply_rotation(leadership->keyring, &leadership->options->files, rotation))
        return;
    pb_free(leadership->rotation);
    leadership->rotation = pb_clone(rotation, NULL);
    if (use_keyring(leadership, &err) < 0)
        log_error("certificates not changed reason=%s", err.text);
}

static const char *ca_pem(const struct issuer *issuer, struct arena *arena)
{
    AUTO_FREE char *pem = credential_to_pem(&(struct credential){ .ca = issuer->ca.certificate });
    return arena_strdup(arena, pem);
}

static void describe_cas(void *argument, Access *access, struct arena *arena)
{
    const struct leadership *leadership = argument;
    access->old_ca_pem = ca_pem(&leadership->keyring->current, arena);
    access->new_ca_pem = ca_pem(&leadership->keyring->next, arena);
}

static void earlier_run_secret(void *argument, RotationRow *const *rotations, size_t count,
                               const char *subject, char secret[DIGEST_TEXT_SIZE])
{
    const struct leadership *leadership = argument;
    signing_earlier_run_secret(leadership->keyring, rotations, count, subject, secret);
}

/* ---- A core */

static int restore(void *master, const void *record, struct error *err)
{
    return master_restore(master, record, err);
}

static int replace_core(struct leadership *leadership, struct master_config config,
                        struct journal_sink store, struct error *err)
{
    struct server *server = leadership->server;
    struct master_io io = { .send = transport_send,
                            .close = transport_close,
                            .backlog = transport_backlog,
                            .store = store,
                            .authority = signing_authority(leadership->keyring),
                            .context = server,
                            .announce = operator_events_announce,
                            .back_up = backups_serve,
                            .check_password = agent_requests_check_password,
                            .certify_server = agent_requests_certify_server,
                            .rotation = &leadership->rotation_io };
    if (!leadership->options->task_credentials)
        io.authority.run_secret = NULL;
    config.seed = random_seed();
    config.id = leadership->options->zk.path ? leadership->id : NULL;
    struct master *master = master_create(&config, &io, clock_now(), err);
    if (!master)
        return -1;
    master_destroy(server->master);
    server->master = master;
    server_settle_soon(server);
    return 0;
}

/* ---- A single master */

static int find_copy_row(void *origin, const void *record, struct error *err UNUSED)
{
    replace_string(origin, ((const MasterRecord *)record)->zookeeper->origin);
    return 0;
}

static char *restored_mark_path(const struct server *server)
{
    const char *path = server->database_path;
    return xasprintf("%.*s/" RESTORED_MARK, (int)(strrchr(path, '/') - path), path);
}

/* The mark may go after the first commit, which holds what the core has concluded from it. */
static void remove_restored_mark(const struct server *server)
{
    AUTO_FREE char *mark = restored_mark_path(server);
    unlink(mark);
}

static int start_alone(struct leadership *leadership, struct error *err)
{
    struct master_config config = leadership->options->core;
    AUTO_FREE char *origin = NULL;
    if (db_load_table(leadership->db, table_classes_name(MASTER_RECORD_ROW_ZOOKEEPER),
                      find_copy_row, &origin, err) < 0)
        return -1;
    if (origin && !leadership->options->zk_detach)
        return error_set(err,
                         "master.db is a copy of state in ZooKeeper, where another master may "
                         "lead. Pass --zk; or, if every other master is stopped for good, start "
                         "once with --zk_detach");
    AUTO_FREE char *mark = restored_mark_path(leadership->server);
    config.is_restored = access(mark, F_OK) == 0;
    config.recovers_tasks = origin != NULL;
    if (replace_core(leadership, config, db_sink(leadership->db), err) < 0 ||
        db_load(leadership->db, restore, leadership->server->master, err) < 0)
        return -1;
    return master_finish_restore(leadership->server->master, err);
}

/* ---- One of several masters */

static void discard(void *context UNUSED, const void *record UNUSED)
{
}

static const MasterInfo *stand_by(void *argument, const char *why)
{
    struct leadership *leadership = argument;
    struct master_config config = leadership->options->core;
    struct error checked_at_the_start;
    if (why) {
        AUTO_FREE char *message = xasprintf("this master no longer leads, because it %s", why);
        server_drop_core(leadership->server, leadership->listener, message);
    }
    struct shared_keys keys = signing_shared_keys(leadership->keyring);
    master_id_make(leadership->id, config.hostname, config.port, &keys);
    config.is_standby = true;
    replace_core(leadership, config, (struct journal_sink){ .write = discard },
                 &checked_at_the_start);
    return master_info(leadership->server->master);
}

/* Local tables hold only history, so a leader can do without one that cannot be read. */
static void restore_local_tables(const struct leadership *leadership)
{
    for (size_t i = 0; i < table_classes_count; i++) {
        if (!table_classes[i].is_restored_when_elected)
            continue;
        const char *name = table_classes_name(table_classes[i].row_case);
        struct error err;
        if (db_load_table(leadership->db, name, restore, leadership->server->master, &err) < 0)
            log_warn("history not loaded reason=%s", err.text);
    }
}

static int lead(void *argument, uint64_t epoch, struct error *err)
{
    struct leadership *leadership = argument;
    struct server *server = leadership->server;
    struct master_config config = leadership->options->core;
    config.epoch = epoch;
    config.recovers_tasks = true;
    if (replace_core(leadership, config, election_sink(server->election), err) < 0 ||
        election_load(server->election, restore, server->master, err) < 0)
        return -1;
    restore_local_tables(leadership);
    return master_finish_restore(server->master, err);
}

static void on_lease(void *argument, int64_t until_ms)
{
    const struct leadership *leadership = argument;
    master_set_lease(leadership->server->master, until_ms);
}

static void on_status(void *argument, const struct election_status *announced)
{
    const struct leadership *leadership = argument;
    master_set_term(leadership->server->master, announced->term);
    server_set_leadership(leadership->server, announced);
}

static void on_current(void *argument)
{
    struct leadership *leadership = argument;
    AUTO_ARENA struct arena arena = { 0 };
    const MasterRecord *record =
        election_find(leadership->server->election, MASTER_RECORD_ROW_ROTATIONS,
                      leadership->keyring->names.next, &arena);
    if (record)
        follow_rotation(leadership, record->rotations);
}

static void on_committed(void *argument, uint64_t batch)
{
    const struct leadership *leadership = argument;
    server_on_committed(leadership->server, batch);
}

static void on_store_error(void *argument, const char *error)
{
    const struct leadership *leadership = argument;
    server_on_store_error(leadership->server, error);
}

struct election_settings leadership_election_settings(const struct leadership *leadership)
{
    return (struct election_settings){ .url = &leadership->options->zk,
                                       .timeout_ms = leadership->options->zk_timeout_ms,
                                       .keys = signing_shared_keys(leadership->keyring),
                                       .db = leadership->db };
}

/* ---- Both kinds of master */

static void on_file_committed(void *argument, uint64_t batch)
{
    struct server *server = argument;
    if (!server->master || server->election)
        return;
    if (master_is_at_first_commit(server->master))
        remove_restored_mark(server);
    server_on_committed(server, batch);
}

static void on_file_error(void *argument, const char *error)
{
    struct server *server = argument;
    if (server->election)
        election_set_copy_error(server->election, error);
    else if (server->master)
        server_on_store_error(server, error);
}

struct db_handlers leadership_db_handlers(struct server *server)
{
    return (struct db_handlers){ .on_committed = on_file_committed,
                                 .on_error = on_file_error,
                                 .context = server };
}

void leadership_find_address(struct master_options *options)
{
    struct address address;
    if (!daemon_advertised_address(&options->daemon, &address))
        address = address_of_machine();
    options->core.ip = arena_strdup(&options->flags.arena, address_ip(&address).text);
    options->core.ip_number = address.any.sa_family == AF_INET ? address.v4.sin_addr.s_addr : 0;
    options->files.ip = options->core.ip;
}

static void describe_self(struct master_options *options)
{
    struct master_config *config = &options->core;
    config->hostname = options->daemon.hostname;
    config->port = (uint16_t)options->port;
    config->plain_http_from = options->plain_http_from;
    config->takes_passwords = options->credentials != NULL;
    config->is_private = options->server.private_cluster;
    config->root_submissions = options->daemon.root_submissions;
}

int leadership_start(struct leadership *leadership, struct error *err)
{
    describe_self(leadership->options);
    leadership->rotation_io = (struct rotation_io){ .context = leadership,
                                                    .cas = &leadership->keyring->names,
                                                    .prepare = prepare_rotation,
                                                    .obstacle = find_obstacle,
                                                    .follow = follow_rotation,
                                                    .describe_cas = describe_cas,
                                                    .earlier_run_secret = earlier_run_secret };
    if (!leadership->options->zk.path)
        return start_alone(leadership, err);
    struct election_settings settings = leadership_election_settings(leadership);
    struct election_handlers handlers = {
        .stand_by = stand_by,
        .lead = lead,
        .on_lease = on_lease,
        .on_status = on_status,
        .on_current = on_current,
        .store = { .on_committed = on_committed, .on_error = on_store_error, .context = leadership }
    };
    leadership->server->election =
        election_create(leadership->server->base, &settings, &handlers, err);
    return leadership->server->election ? 0 : -1;
}

void leadership_free(struct leadership *leadership)
{
    pb_free(leadership->rotation);
}

void leadership_retire(struct leadership *leadership)
{
    struct server *server = leadership->server;
    if (!server->election) {
        event_base_loopbreak(server->base);
        return;
    }
    server_drop_core(server, leadership->listener, "this master is stopping");
    server_set_leadership(server, &(struct election_status){ .no_leader_reason = "is stopping" });
    election_retire(server->election);
}
