#include "master/core/run_logins.h"

#include <stdio.h>

#include "master/core/peers.h"

static bool is_over(const struct task *task)
{
    return task->row.vacated || task->row.written_off;
}

void master_run_secret(const struct master *master, const char *run_id,
                       char secret[DIGEST_TEXT_SIZE])
{
    const struct authority *authority = &master->io.authority;
    *secret = '\0';
    if (authority->run_secret)
        authority->run_secret(authority->context, run_id, secret);
}

RefusalCode master_identify_run(const struct master *master, const char *run_id,
                                struct identity *identity, struct error *err)
{
    const struct task *task = map_get(&master->tasks_by_run, run_id);
    if (!task) {
        error_set(err,
                  "the task whose credential this is has ended, or its agent has yet to report it");
        return REFUSAL_CODE_UNAVAILABLE;
    }
    if (is_over(task)) {
        error_set(err, "the task %s, whose credential this is, has ended", task->row.task_id);
        return REFUSAL_CODE_UNAUTHENTICATED;
    }
    /* Or else an anonymous caller could pass for as many users as it liked. */
    bool is_anonymous = text_equal(task->row.owner, ANONYMOUS_NAME);
    *identity = identity_of(is_anonymous ? IDENTITY_ANONYMOUS : IDENTITY_USER,
                            is_anonymous ? ANONYMOUS_NAME : task->row.user);
    identity->no_system_account = is_anonymous;
    snprintf(identity->run_id, sizeof(identity->run_id), "%s", run_id);
    return 0;
}

static void cut_off(void *master, struct timer *timer)
{
    peer_close(master, CONTAINER_OF(timer, struct peer, expiry),
               REFUSAL(UNAUTHENTICATED, "the task whose credential this is has ended"));
}

void run_logins_review(struct master *master, const struct task *task)
{
    if (!is_over(task))
        return;
    LIST_EACH (peer, groups_get(&master->peers_by_run, task->row.run_id), struct peer, run_link)
        timer_start(&master->timers, &peer->expiry, 0, cut_off);
}
