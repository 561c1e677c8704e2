#include "master/core/master.h"

#include <stdio.h>

#include "common/base/version.h"
#include "master/core/alloc/allocator.h"
#include "master/core/alloc/offer_pass.h"
#include "master/core/base/announcements.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/calls/scheduler_calls.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/relay.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/tasks.h"
#include "master/core/cluster/usage_history.h"
#include "master/core/credentials/credentials.h"
#include "master/core/dispatch.h"

static MasterInfo *describe(const struct master *master)
{
    const struct master_config *config = &master->config;
    AUTO_FREE char *pid = xasprintf("master@%s:%u", config->ip, config->port);
    return pb_clone(MSG(MasterInfo, .id = master->id, .ip = config->ip_number, .port = config->port,
                        .pid = pid, .hostname = config->hostname, .version = MESOS_API_VERSION,
                        .address = MSG(Address, .hostname = config->hostname, .ip = config->ip,
                                       .port = config->port),
                        .domain = BORROW(config->domain)),
                    NULL);
}

static void advance(struct master *master, struct instant now)
{
    int64_t paused_ms = timers_advance(&master->timers, now);
    if (paused_ms && master_may_act(master, now))
        log_warn("master was paused or starved for=%s effect=that time counts against no agent or "
                 "framework",
                 format_duration(paused_ms).text);
}

struct master *master_create(const struct master_config *config, const struct master_io *io,
                             struct instant now, struct error *err)
{
    struct allocator *allocator = allocator_create(config, &blacklist_host_filter, err);
    if (!allocator)
        return NULL;
    struct master *master =
        NEW(struct master, .config = *config, .io = *io, .journal = { .sink = io->store },
            .rng = { config->seed }, .allocator = allocator, .blacklist = blacklist_create(),
            .credentials = credentials_create(), .lease_ends_ms = NEVER,
            .metrics.started_ms = now.wall_ms);
    rng_uuid_text(&master->rng, master->id);
    if (config->id)
        snprintf(master->id, sizeof(master->id), "%s", config->id);
    master->info = describe(master);
    advance(master, now);
    master->started_ms = master->timers.now_ms;
    if (!config->is_standby)
        credentials_start(master);
    return master;
}

static void destroy_machine(struct master *master, struct machine *machine)
{
    blacklist_forget_machine(master, machine);
    allocator_forget_machine(machine);
    maintenance_forget_machine(machine);
    machine_destroy(master, machine);
}

static void free_unused_machines(struct master *master)
{
    for (struct machine *machine = machines_take_released(master); machine;
         machine = machines_take_released(master)) {
        if (!machine->agents.count && !machine->plan && !machine->away_sets.count &&
            !blacklist_has_records_of(machine))
            destroy_machine(master, machine);
    }
}

void master_destroy(struct master *master)
{
    if (!master)
        return;
    sessions_destroy(master);
    relays_destroy(master);
    tasks_destroy(master);
    frameworks_destroy(master);
    reconcile_destroy(master);
    ORDERED_SET_EACH (agent, &master->agents, struct agent) {
        liveness_stop(master, agent);
        agent_destroy(master, agent);
    }
    agents_destroy(master);
    ORDERED_SET_EACH (machine, &master->machines, struct machine)
        destroy_machine(master, machine);
    machines_destroy(master);
    gone_destroy(master);
    audit_log_destroy(master);
    usage_history_destroy(master);
    credentials_destroy(master);
    blacklist_destroy(master);
    allocator_destroy(master);
    timers_free(&master->timers);
    pb_free(master->info);
    pb_free(master->term);
    free(master->store_error);
    free(master->connection_error);
    free(master);
}

void master_set_lease(struct master *master, int64_t until_ms)
{
    master->lease_ends_ms = until_ms;
}

bool master_may_act(struct master *master, struct instant now)
{
    if (now.monotonic_ms >= master->lease_ends_ms)
        master->is_deposed = true;
    return !master->is_deposed && !master->config.is_standby;
}

void master_set_term(struct master *master, const Term *term)
{
    pb_free(master->term);
    master->term = pb_clone(term, NULL);
}

const Term *master_term(const struct master *master)
{
    return master->term;
}

const MasterInfo *master_info(const struct master *master)
{
    return master->info;
}

static struct peer *connect_peer(struct master *master, const struct identity *identity,
                                 void *connection, bool over_http, struct error *err)
{
    if (credentials_check(master, identity, err) < 0)
        return NULL;
    return session_open(master, identity, connection, over_http);
}

struct peer *master_connect(struct master *master, const struct identity *identity,
                            void *connection, struct instant now, struct error *err)
{
    advance(master, now);
    return connect_peer(master, identity, connection, false, err);
}

struct peer *master_connect_http(struct master *master, const struct identity *identity,
                                 void *connection, struct instant now, struct error *err)
{
    advance(master, now);
    return connect_peer(master, identity, connection, true, err);
}

int master_check_identity(struct master *master, const struct identity *identity,
                          struct instant now, struct error *err)
{
    advance(master, now);
    if (session_check_expiry(master, identity, err) < 0)
        return -1;
    return credentials_check(master, identity, err);
}

int master_check_agent_expiry(const struct master *master, struct identity *agent,
                              struct instant now, struct error *err)
{
    return credentials_check_agent_expiry(master, agent, now, err);
}

bool master_run_secret(const struct master *master, const char *run_id,
                       char secret[DIGEST_TEXT_SIZE])
{
    return credentials_task_secret(master, run_id, secret);
}

RefusalCode master_identify_run(const struct master *master, const char *run_id,
                                struct identity *identity, struct error *err)
{
    return credentials_identify_task(master, run_id, identity, err);
}

int master_check_call(const SchedulerCall *call, struct error *err)
{
    return scheduler_call_check(call, err);
}

const FrameworkInfo *master_find_framework(const struct master *master, const char *id,
                                           void **stream)
{
    const struct framework *framework = framework_find(master, id);
    if (!framework)
        return NULL;
    *stream = framework->peer && framework->peer->over_http ? framework->peer->connection : NULL;
    return framework->info;
}

void master_receive(struct master *master, struct peer *peer, const Frame *frame,
                    struct instant now)
{
    advance(master, now);
    if (master_may_act(master, now))
        dispatch(&(struct request){ .master = master, .peer = peer, .frame = frame });
}

void master_disconnect(struct master *master, struct peer *peer, bool deliberate,
                       struct instant now)
{
    advance(master, now);
    session_forget(master, peer, deliberate);
}

void master_review_principals(struct master *master,
                              bool (*exists)(const void *context, const char *principal),
                              const void *context, struct instant now)
{
    advance(master, now);
    ORDERED_SET_EACH (peer, &master->peers, struct peer) {
        if (*peer->identity.principal && !exists(context, peer->identity.principal))
            session_close(master, peer,
                          REFUSAL(UNAUTHENTICATED,
                                  "the principal is no longer in the master's --credentials"));
    }
    credentials_send_access_to_all(master);
}

void master_committed(struct master *master, uint64_t batch, struct instant now)
{
    advance(master, now);
    if (!master_may_act(master, now))
        return;
    master->journal.committed = batch;
    histogram_add(&master->metrics.commit_time,
                  now.monotonic_ms - master->metrics.committing_since_ms);
    master->metrics.committing_since_ms = now.monotonic_ms;
    peers_release_committed(master);
    credentials_note_commit(master);
}

bool master_is_at_first_commit(const struct master *master)
{
    return master->journal.committed == 0;
}

void master_set_store_error(struct master *master, const char *error)
{
    replace_string(&master->store_error, error);
    peers_explain_store_error(master);
}

void master_set_connection_error(struct master *master, const char *error)
{
    replace_string(&master->connection_error, error);
}

struct journal *master_journal(struct master *master)
{
    return &master->journal;
}

void master_answer(struct master *master, uint64_t peer, const Frame *answer)
{
    peer_send(master, ordered_set_get(&master->peers, peer), answer);
}

void master_audit(struct master *master, const struct identity *caller, const char *action,
                  const char *detail)
{
    audit_log_action(master, caller, action, detail, false);
}

void master_tick(struct master *master, int64_t lag_ms, int64_t certificate_expires_ms,
                 struct instant now)
{
    advance(master, now);
    histogram_add(&master->metrics.loop_lag, lag_ms);
    master->metrics.certificate_expires_ms = certificate_expires_ms;
    usage_history_sample(master);
}

int64_t master_settle(struct master *master, struct instant now)
{
    advance(master, now);
    if (!master_may_act(master, now))
        return NEVER;
    timers_run(&master->timers, master);
    maintenance_mark_drained_gone(master);
    bool more_to_offer = offer_pass_run(master);
    announce_frameworks(master, false);
    credentials_review_tasks(master);
    tasks_save(master);
    announce_frameworks(master, true);
    frameworks_trim_history(master);
    blacklist_trim_history(master);
    free_unused_machines(master);
    peers_free_closed(master);
    if (master->journal.committed == master->journal.ended)
        master->metrics.committing_since_ms = now.monotonic_ms;
    journal_end_batch(&master->journal);
    return more_to_offer ? now.monotonic_ms : timers_deadline(&master->timers);
}
