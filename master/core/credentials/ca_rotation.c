#include "master/core/credentials/ca_rotation.h"

#include <assert.h>

#include "master/core/base/peers.h"
#include "master/core/credentials/certificates.h"
#include "master/core/credentials/credentials.h"
#include "master/core/credentials/join_tokens.h"

/* Runs are launched while the switch is being committed, and their secrets must not depend on
 * whether it was. So they come from the old CA for a little longer. */
enum { OLD_RUNS_MS = 10 * SECOND_MS };

enum stage { NONE, BEGUN, SWITCHED, FINISHED };

const struct ca_names *rotation_cas(const struct master *master)
{
    static const struct ca_names unknown;
    return master->io.rotation ? master->io.rotation->cas : &unknown;
}

const char *rotation_signer(const struct master *master)
{
    const struct ca_names *cas = rotation_cas(master);
    return cas->next_signs ? cas->next : cas->current;
}

bool rotation_is_retired(const struct master *master, const char *ca)
{
    const struct ca_names *cas = rotation_cas(master);
    return text_is_set(ca) && !text_equal(ca, cas->current) && !text_equal(ca, cas->next);
}

void rotation_describe_cas(const struct master *master, Access *access, struct arena *arena)
{
    if (rotation_cas(master)->next_signs)
        master->io.rotation->describe_cas(master->io.rotation->context, access, arena);
}

/* ---- The records */

static RotationRow *last_row(const struct master *master)
{
    const struct credentials *credentials = master->credentials;
    assert(credentials->rotation_count);
    return credentials->rotations[credentials->rotation_count - 1];
}

/* Returns the latest rotation. Returns NULL if there is none, or if the CA has since been replaced
 * by hand. */
static const RotationRow *latest(const struct master *master)
{
    if (!master->credentials->rotation_count)
        return NULL;
    const RotationRow *row = last_row(master);
    const char *current = rotation_cas(master)->current;
    return text_equal(row->old_ca, current) || text_equal(row->new_ca, current) ? row : NULL;
}

static enum stage stage_of(const RotationRow *row)
{
    if (!row)
        return NONE;
    if (row->has_finished_ms)
        return FINISHED;
    return row->has_old_runs_until_ms ? SWITCHED : BEGUN;
}

bool credentials_rotation_is_unfinished(const struct master *master)
{
    enum stage stage = stage_of(latest(master));
    return stage == BEGUN || stage == SWITCHED;
}

static void add_row(struct master *master, const RotationRow *row)
{
    struct credentials *credentials = master->credentials;
    credentials->rotations = xreallocarray(credentials->rotations, credentials->rotation_count + 1,
                                           sizeof(RotationRow *));
    credentials->rotations[credentials->rotation_count] = pb_clone(row, NULL);
    credentials->rotation_count++;
}

static void erase_latest(struct master *master)
{
    RotationRow *row = last_row(master);
    master->credentials->rotation_count--;
    JOURNAL_ROW(master, ROTATIONS, true, .rotations = row);
    pb_free(row);
}

static void save_latest(struct master *master)
{
    JOURNAL_ROW(master, ROTATIONS, false, .rotations = last_row(master));
    master->credentials->rotation_ticket = journal_ticket(&master->journal);
}

int credentials_restore_rotation(struct master *master, const MasterRecord *record,
                                 struct error *err)
{
    const RotationRow *row = record->rotations;
    if (!row->old_ca || !row->old_run_key)
        return error_set(err, "its old CA is missing");
    add_row(master, row);
    return 0;
}

void rotation_destroy(struct master *master)
{
    for (size_t i = 0; i < master->credentials->rotation_count; i++)
        pb_free(master->credentials->rotations[i]);
    free(master->credentials->rotations);
}

static bool lacks_new_ca(const struct master *master, const RotationRow *row)
{
    return rotation_is_retired(master, row->new_ca);
}

int credentials_resume_rotation(struct master *master, struct error *err)
{
    const RotationRow *row = latest(master);
    if (stage_of(row) < SWITCHED)
        return 0;
    if (lacks_new_ca(master, row))
        return error_set(err, "the cluster has switched to a new CA, and this master has only the "
                              "old one; put the new one in tls/next-ca.pem and tls/next-ca.key");
    master->io.rotation->follow(master->io.rotation->context, row);
    return 0;
}

void credentials_note_commit(struct master *master)
{
    if (!master->credentials->rotation_ticket ||
        !journal_is_committed(&master->journal, master->credentials->rotation_ticket))
        return;
    master->credentials->rotation_ticket = 0;
    if (stage_of(latest(master)) < SWITCHED)
        return;
    master->io.rotation->follow(master->io.rotation->context, latest(master));
    certificates_review_peers(master);
}

void rotation_run_secret(const struct master *master, int64_t launched_ms, const char *subject,
                         char secret[DIGEST_TEXT_SIZE])
{
    const struct rotation_io *io = master->io.rotation;
    size_t end = latest(master) ? master->credentials->rotation_count : 0;
    if (stage_of(latest(master)) == BEGUN)
        end--;
    size_t first = end;
    while (first && launched_ms < master->credentials->rotations[first - 1]->old_runs_until_ms)
        first--;
    if (first == end)
        master->io.authority.run_secret(master->io.authority.context, subject, secret);
    else
        io->earlier_run_secret(io->context, master->credentials->rotations + first, end - first,
                               subject, secret);
}

/* ---- Who is left behind */

static bool has_moved(const struct master *master, const struct agent *agent,
                      const RotationRow *rotation)
{
    AUTO_FREE char *name = text_lower(agent->info->hostname);
    LIST_EACH (certificate, multimap_get(&master->credentials->certificates_by_name, name),
               struct certificate, name_link) {
        const CertificateRow *row = &certificate->row;
        /* Later renewals are not reported, and outlast the one that was. */
        bool is_on_agent = row->is_stored || rotation->has_finished_ms;
        if (is_on_agent && text_equal(row->issuer, rotation->new_ca) &&
            text_equal(row->key_digest, agent->key_digest))
            return true;
    }
    return false;
}

static void list_agents(const struct master *master, const RotationRow *rotation, Rotation *view,
                        struct arena *arena)
{
    ORDERED_SET_EACH (agent, &master->agents, const struct agent) {
        if (has_moved(master, agent, rotation))
            continue;
        const char *why = agent->peer ? "has not renewed; if that lasts, upgrade it" : "is away";
        PB_APPEND(arena, view, agents, arena_printf(arena, "%s %s", agent->address, why));
    }
}

/* A framework that a standby has vouched for connects again by itself, so it is not listed. */
static void list_frameworks(const struct master *master, const RotationRow *rotation,
                            Rotation *view, struct arena *arena)
{
    ORDERED_SET_EACH (peer, &master->peers, const struct peer) {
        const struct identity *caller = &peer->identity;
        if (peer->framework && !caller->is_vouched_for &&
            text_equal(caller->issuer, rotation->old_ca))
            PB_APPEND(arena, view, frameworks,
                      arena_printf(arena, "%s of %s", peer->framework->id, caller->name));
    }
}

static bool is_in_force(const struct master *master, const CertificateRow *row, const char *ca)
{
    return !row->revoked && row->expires_ms > master->timers.wall_ms && text_equal(row->issuer, ca);
}

static void list_users(const struct master *master, const RotationRow *rotation, Rotation *view,
                       struct arena *arena)
{
    AUTO(map_free) struct map seen = { 0 };
    const char *const cas[] = { rotation->new_ca, rotation->old_ca };
    for (size_t i = 0; i < COUNT_OF(cas); i++) {
        ORDERED_SET_EACH (certificate, &master->credentials->certificates,
                          const struct certificate) {
            const CertificateRow *row = &certificate->row;
            if (certificate_is_of_agent(row) || !is_in_force(master, row, cas[i]))
                continue;
            char *holder = arena_printf(arena, "%s %s", row->kind, row->name);
            if (cas[i] == rotation->old_ca && !map_get(&seen, holder))
                PB_APPEND(arena, view, users, holder);
            map_put(&seen, holder, holder);
        }
    }
}

/* Returns why the step after BEGIN or SWITCH must wait, or NULL. */
static const char *find_obstacle(const struct master *master, struct arena *arena)
{
    const struct rotation_io *io = master->io.rotation;
    if (lacks_new_ca(master, latest(master)))
        return "the leader lacks the new CA: copy tls/next-ca.pem and tls/next-ca.key to it from "
               "the master that began, and reload it; or make another with `ca rotate begin "
               "--force`";
    return io->obstacle(io->context, true, arena);
}

static Rotation *describe(const struct master *master, struct arena *arena)
{
    static const struct {
        const char *name;
        const char *next_step;
    } stages[] = {
        [NONE] = { "none", NULL },
        [BEGUN] = { "begun", "run `masterctl ca rotate switch`, which locks nobody out" },
        [SWITCHED] = { "switched", "run `masterctl ca rotate finish`, which retires the old CA "
                                   "and its join tokens" },
        [FINISHED] = { "finished", NULL },
    };
    const RotationRow *row = latest(master);
    enum stage stage = stage_of(row);
    Rotation *view = ARENA_MSG(arena, Rotation, .state = stages[stage].name);
    if (stage == NONE)
        return view;
    if (stage != BEGUN)
        list_agents(master, row, view, arena);
    list_users(master, row, view, arena);
    list_frameworks(master, row, view, arena);
    const char *obstacle = stage == FINISHED ? NULL : find_obstacle(master, arena);
    if (obstacle)
        PB_APPEND(arena, view, to_do, obstacle);
    if (view->n_agents)
        PB_APPEND(arena, view, to_do,
                  stage == FINISHED ? "restart those agents with a new --join_token"
                                    : "wait for those agents, which renew once they are connected");
    if (view->n_users && stage != BEGUN)
        PB_APPEND(arena, view, to_do, "give those users new files, with `masterctl cert issue`");
    if (view->n_frameworks && stage == SWITCHED)
        PB_APPEND(arena, view, to_do, "let those frameworks end, or restart them with new files");
    if (stages[stage].next_step)
        PB_APPEND(arena, view, to_do, stages[stage].next_step);
    return view;
}

void on_read_rotation(const struct request *request)
{
    AUTO_ARENA struct arena arena = { 0 };
    request_answer(request, FRAME(ROTATION, .rotation = describe(request->master, &arena)));
}

/* ---- The steps. Repeating the last one changes nothing. */

static int begin(struct master *master, bool force, struct arena *arena, struct error *err)
{
    const struct rotation_io *io = master->io.rotation;
    enum stage stage = stage_of(latest(master));
    if (stage == SWITCHED)
        return error_set(err, "the last rotation has not finished");
    if (stage == BEGUN && !(force && lacks_new_ca(master, latest(master))))
        return 0;
    const char *obstacle = io->obstacle(io->context, false, arena);
    if (obstacle)
        return error_set(err, "%s", obstacle);
    const char *old_run_key = io->prepare(io->context, arena, err);
    if (!old_run_key)
        return -1;
    if (stage == BEGUN)
        erase_latest(master);
    /* The rows of a CA that was replaced by hand are of no use. */
    while (master->credentials->rotation_count && !latest(master))
        erase_latest(master);
    add_row(master, MSG(RotationRow, .new_ca = io->cas->next, .old_ca = io->cas->current,
                        .old_run_key = old_run_key));
    save_latest(master);
    certificates_note_issuer(master, io->cas->current);
    tokens_note_issuer(master, io->cas->current);
    return 0;
}

static int switch_over(struct master *master, struct arena *arena, struct error *err)
{
    enum stage stage = stage_of(latest(master));
    if (stage == SWITCHED)
        return 0;
    if (stage != BEGUN)
        return error_set(err, "no rotation has begun");
    const char *obstacle = find_obstacle(master, arena);
    if (obstacle)
        return error_set(err, "%s", obstacle);
    RotationRow *row = last_row(master);
    int64_t until_ms = master->timers.wall_ms;
    /* The clock may have been set back since a launch. */
    ORDERED_SET_EACH (task, &master->tasks, const struct task)
        until_ms = MAX(until_ms, task->row.launched_ms);
    row->has_old_runs_until_ms = true;
    row->old_runs_until_ms = until_ms + OLD_RUNS_MS;
    save_latest(master);
    return 0;
}

static int finish(struct master *master, bool force, struct arena *arena, struct error *err)
{
    static const char FORCE_HINT[] =
        "`masterctl ca rotate status` lists them; pass --force to do it all the same";
    enum stage stage = stage_of(latest(master));
    if (stage == FINISHED)
        return 0;
    if (stage != SWITCHED)
        return error_set(err, "the cluster has not switched to a new CA");
    const char *obstacle = find_obstacle(master, arena);
    if (obstacle)
        return error_set(err, "%s", obstacle);
    RotationRow *row = last_row(master);
    Rotation *left = MSG(Rotation);
    list_agents(master, row, left, arena);
    list_frameworks(master, row, left, arena);
    if (left->n_agents && !force)
        return error_set(err, "that would lock out %zu of the agents: %s. %s", left->n_agents,
                         left->agents[0], FORCE_HINT);
    if (left->n_frameworks && !force)
        return error_set(err, "that would lock out %zu of the frameworks: %s. %s",
                         left->n_frameworks, left->frameworks[0], FORCE_HINT);
    row->has_finished_ms = true;
    row->finished_ms = master->timers.wall_ms;
    save_latest(master);
    return 0;
}

static int take_step(struct master *master, const RotateCa *rotate, struct arena *arena,
                     struct error *err)
{
    if (!master->io.rotation)
        return error_set(err, "this master has no keys");
    if (master->credentials->rotation_ticket)
        return error_set(err, "the step before is still being stored");
    if (rotate->step == ROTATE_CA_STEP_BEGIN)
        return begin(master, rotate->force, arena, err);
    if (rotate->step == ROTATE_CA_STEP_SWITCH)
        return switch_over(master, arena, err);
    return finish(master, rotate->force, arena, err);
}

void on_rotate_ca(const struct request *request)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct error err;
    if (take_step(request->master, request->frame->rotate_ca, &arena, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_CONFLICT, "%s", err.text);
        return;
    }
    Rotation *view = describe(request->master, &arena);
    log_info("CA rotation %s by=%s", view->state, request->peer->identity.name);
    request_confirm(request, FRAME(ROTATION, .rotation = view));
}
