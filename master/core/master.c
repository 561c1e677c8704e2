#include "master/core/master.h"

#include <stdio.h>

#include "common/base/version.h"
#include "master/core/alloc/drf.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/offer_round.h"
#include "master/core/alloc/role_settings.h"
#include "master/core/base/announcements.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/machines.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/calls/scheduler_calls.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/takeover.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/ca_rotation.h"
#include "master/core/credentials/certificates.h"
#include "master/core/credentials/join_tokens.h"
#include "master/core/dispatch.h"
#include "master/core/query/status.h"
#include "master/core/reservations/reservation_sets.h"
#include "master/core/reservations/volumes.h"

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
    struct minimums *minimums = minimums_parse(config->min_allocatable_resources, err);
    if (!minimums) {
        error_wrap(err, "--min_allocatable_resources");
        return NULL;
    }
    struct master *master =
        NEW(struct master, .config = *config, .io = *io, .journal = { .sink = io->store },
            .rng = { config->seed }, .minimums = minimums, .lease_ends_ms = NEVER,
            .figures.started_ms = now.wall_ms);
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

void master_destroy(struct master *master)
{
    if (!master)
        return;
    peers_destroy(master);
    tasks_destroy(master);
    blacklist_destroy(master);
    standings_destroy(master);
    frameworks_destroy(master);
    multimap_free(&master->stranger_questions);
    agents_destroy(master);
    machines_destroy(master);
    gone_destroy(master);
    events_destroy(master);
    credentials_destroy(master);
    rotation_destroy(master);
    ordered_set_free(&master->offers);
    ordered_set_free(&master->relays);
    map_free(&master->offers_by_id);
    map_free(&master->inverse_offers_by_id);
    ordered_set_free(&master->volumes);
    roles_destroy(master);
    fairness_destroy(master);
    minimums_destroy(master->minimums);
    timers_free(&master->timers);
    pb_free(master->info);
    pb_free(master->term);
    resources_free(&master->used);
    free(master->samples);
    free(master->store_trouble);
    free(master->connection_trouble);
    free(master->limit_warning);
    free(master);
}

int master_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    if (succession_discards(master, record))
        return 0;
    switch (record->row_case) {
    case MASTER_RECORD_ROW_AGENTS:
        return agent_restore(master, record->agents, err);
    case MASTER_RECORD_ROW_FRAMEWORKS:
        return framework_restore(master, record->frameworks, err);
    case MASTER_RECORD_ROW_TASKS:
        return task_restore(master, record->tasks, err);
    case MASTER_RECORD_ROW_TOKENS:
        return token_restore(master, record->tokens, err);
    case MASTER_RECORD_ROW_CERTIFICATES:
        return certificate_restore(master, record->certificates, err);
    case MASTER_RECORD_ROW_ROTATIONS:
        return rotation_restore(master, record->rotations, err);
    case MASTER_RECORD_ROW_BLACKLIST:
        return blacklist_restore(master, record->blacklist, err);
    case MASTER_RECORD_ROW_PLANNED_WORK:
        return plan_restore(master, record->planned_work, err);
    case MASTER_RECORD_ROW_GONE_AGENTS:
        return gone_restore(master, record->gone_agents, err);
    case MASTER_RECORD_ROW_ROLES:
        return role_restore(master, record->roles, err);
    case MASTER_RECORD_ROW_RESERVATIONS:
        return reservation_set_restore(master, record->reservations, err);
    case MASTER_RECORD_ROW_VOLUMES:
        return volume_restore(master, record->volumes, err);
    case MASTER_RECORD_ROW_OPERATIONS:
        return feedback_restore(master, record->operations, err);
    case MASTER_RECORD_ROW_EVENTS:
        return event_restore(master, record->events, err);
    case MASTER_RECORD_ROW_STAMPS:
        return stamp_restore(master, record->stamps, err);
    default:
        return error_set(err, "the record is of an unknown kind");
    }
}

int master_finish_restore(struct master *master, struct error *err)
{
    if (rotation_resume(master, err) < 0)
        return -1;
    events_note(master, master->config.epoch ? "master_elected" : "master_started",
                master->config.hostname, MEZZO_SOFTWARE);
    succession_begin(master);
    stamps_begin(master);
    questions_begin(master);
    return roles_apply_flags(master, err);
}

const MasterInfo *master_info(const struct master *master)
{
    return master->info;
}

struct peer *master_connect(struct master *master, const struct identity *identity,
                            void *connection, struct instant now, struct error *err)
{
    advance(master, now);
    return credentials_check(master, identity, err) < 0 ? NULL
                                                        : peer_create(master, identity, connection);
}

struct peer *master_connect_http(struct master *master, const struct identity *identity,
                                 void *connection, struct instant now, struct error *err)
{
    struct peer *peer = master_connect(master, identity, connection, now, err);
    if (peer)
        peer->over_http = true;
    return peer;
}

int master_check_identity(struct master *master, const struct identity *identity,
                          struct instant now, struct error *err)
{
    advance(master, now);
    return identity_check_expiry(master, identity, err) < 0
               ? -1
               : credentials_check(master, identity, err);
}

int master_check_call(const SchedulerCall *call, struct error *err)
{
    return framework_call_check(call, err);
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
        dispatch(&(struct request){ master, peer, frame });
}

void master_disconnect(struct master *master, struct peer *peer, bool deliberate,
                       struct instant now)
{
    advance(master, now);
    peer_forget(master, peer, deliberate);
}

void master_review_principals(struct master *master,
                              bool (*exists)(const void *context, const char *principal),
                              const void *context, struct instant now)
{
    advance(master, now);
    ORDERED_SET_EACH (peer, &master->peers, struct peer) {
        if (*peer->identity.principal && !exists(context, peer->identity.principal))
            peer_close(master, peer,
                       REFUSAL(UNAUTHENTICATED,
                               "the principal is no longer in the master's --credentials"));
    }
}

void master_committed(struct master *master, uint64_t batch, struct instant now)
{
    advance(master, now);
    if (!master_may_act(master, now))
        return;
    master->journal.committed = batch;
    histogram_add(&master->figures.commit_time,
                  now.monotonic_ms - master->figures.committing_since_ms);
    master->figures.committing_since_ms = now.monotonic_ms;
    peers_release_committed(master);
    rotation_note_commit(master);
}

bool master_is_at_first_commit(const struct master *master)
{
    return master->journal.committed == 0;
}

void master_set_store_trouble(struct master *master, const char *trouble)
{
    replace_string(&master->store_trouble, trouble);
    peers_explain_store_trouble(master);
}

void master_set_connection_trouble(struct master *master, const char *trouble)
{
    replace_string(&master->connection_trouble, trouble);
}

void master_answer(struct master *master, uint64_t peer, const Frame *answer)
{
    peer_send(master, ordered_set_get(&master->peers, peer), answer);
}

void master_audit(struct master *master, const struct identity *caller, const char *action,
                  const char *detail)
{
    events_audit(master, caller, action, detail, false);
}

void master_take_pulse(struct master *master, int64_t lag_ms, int64_t certificate_expires_ms,
                       struct instant now)
{
    advance(master, now);
    histogram_add(&master->figures.loop_lag, lag_ms);
    master->figures.certificate_expires_ms = certificate_expires_ms;
    status_sample(master);
}

int64_t master_settle(struct master *master, struct instant now)
{
    advance(master, now);
    if (!master_may_act(master, now))
        return NEVER;
    timers_run(&master->timers, master);
    plans_dismiss_drained(master);
    bool more_to_offer = allocator_run(master);
    changes_announce_frameworks(master, false);
    tasks_save(master);
    changes_announce_frameworks(master, true);
    frameworks_trim_history(master);
    blacklist_trim_history(master);
    machines_free_unused(master);
    peers_free_closed(master);
    if (master->journal.committed == master->journal.ended)
        master->figures.committing_since_ms = now.monotonic_ms;
    journal_end_batch(&master->journal);
    return more_to_offer ? now.monotonic_ms : timers_deadline(&master->timers);
}
