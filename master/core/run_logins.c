#include "master/core/run_logins.h"

#include <stdio.h>

#include "master/core/credentials.h"
#include "master/core/peers.h"
#include "master/core/tasks.h"

/* What has ended the task's credential; or NULL. */
static const char *ending_of(const struct task *task)
{
    if (task->row.vacated || task->row.written_off)
        return "has ended";
    return task->row.login_revoked ? "was launched before its user's certificate was revoked"
                                   : NULL;
}

/* A master whose database is lost or old does not know of every agent that is yet to report. */
static bool may_learn_of_runs(const struct master *master)
{
    return master->unreported_agents || (timer_is_running(&master->stranger_wait) &&
                                         (master->is_outdated || !master->agents.count));
}

bool master_run_secret(const struct master *master, const char *run_id,
                       char secret[DIGEST_TEXT_SIZE])
{
    const struct authority *authority = &master->io.authority;
    const struct task *task = map_get(&master->tasks_by_run, run_id);
    *secret = '\0';
    if (!task || !authority->run_secret)
        return !authority->run_secret || !may_learn_of_runs(master);
    /* Or else an agent could report a run whose secret it has as another user's. */
    AUTO_FREE char *subject = xasprintf("%s\n%s\n%s", run_id, task->row.user, task->row.owner);
    authority->run_secret(authority->context, subject, secret);
    return true;
}

RefusalCode master_identify_run(const struct master *master, const char *run_id,
                                struct identity *identity, struct error *err)
{
    const struct task *task = map_get(&master->tasks_by_run, run_id);
    if (ending_of(task)) {
        error_set(err, "the task %s, whose credential this is, %s", task->row.task_id,
                  ending_of(task));
        return REFUSAL_CODE_UNAUTHENTICATED;
    }
    /* Or else an anonymous caller could pass for as many users as it liked. */
    bool is_anonymous = text_equal(task->row.owner, ANONYMOUS_NAME);
    *identity = identity_of(is_anonymous ? IDENTITY_ANONYMOUS : IDENTITY_USER,
                            is_anonymous ? ANONYMOUS_NAME : task->row.user);
    /* It must not escape what binds the framework that launched it. */
    identity->no_system_account = is_anonymous || task->row.no_system_account;
    if (task->framework && text_equal(task->row.user, task->row.owner))
        snprintf(identity->principal, sizeof(identity->principal), "%s",
                 text_or(task->framework->principal, ""));
    snprintf(identity->run_id, sizeof(identity->run_id), "%s", run_id);
    return 0;
}

static void cut_off(void *master, struct timer *timer)
{
    peer_close(master, CONTAINER_OF(timer, struct peer, expiry),
               REFUSAL(UNAUTHENTICATED, "the task whose credential this is has ended, or its "
                                        "user's certificate was revoked"));
}

void run_logins_review(struct master *master, const struct task *task)
{
    if (!ending_of(task))
        return;
    LIST_EACH (peer, groups_get(&master->peers_by_run, task->row.run_id), struct peer, run_link)
        timer_start(&master->timers, &peer->expiry, 0, cut_off);
}

void run_logins_revoke(struct master *master, const char *user)
{
    ROSTER_EACH (task, &master->tasks, struct task) {
        if (ending_of(task) ||
            !(text_equal(task->row.owner, user) || text_equal(task->row.user, user)))
            continue;
        task->row.has_login_revoked = task->row.login_revoked = true;
        task_changed(master, task);
    }
}

static bool was_revoked_since(const struct master *master, const char *user, int64_t since_ms)
{
    LIST_EACH (certificate, groups_get(&master->certificates_by_name, user), struct certificate,
               name_link) {
        if (certificate->revoked_link.list && certificate->row.revoked_ms >= since_ms)
            return true;
    }
    return false;
}

bool run_login_was_revoked(const struct master *master, const struct task *task)
{
    return was_revoked_since(master, task->row.owner, task->row.launched_ms) ||
           was_revoked_since(master, task->row.user, task->row.launched_ms);
}
