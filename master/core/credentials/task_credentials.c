#include "master/core/credentials/task_credentials.h"

#include <stdio.h>

#include "common/model/container_info.h"
#include "master/core/base/access.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/sessions.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/ca_rotation.h"
#include "master/core/credentials/credentials.h"

/* Returns why the task's credential is no longer valid, or NULL if it is valid. */
static const char *why_invalid(const struct task *task)
{
    if (task->row.vacated || task->row.written_off)
        return "has ended";
    return task->row.login_revoked ? "was launched before its user's certificate was revoked"
                                   : NULL;
}

/* A master whose database is lost or old does not know of every agent that is yet to report. */
static bool may_learn_of_runs(const struct master *master)
{
    return master->unreported_agents || (timer_is_running(&master->unknown_agent_wait) &&
                                         (master->is_outdated || !master->agents.count));
}

bool credentials_task_secret(const struct master *master, const char *run_id,
                             char secret[DIGEST_TEXT_SIZE])
{
    const struct authority *authority = &master->io.authority;
    const struct task *task = map_get(&master->tasks_by_run, run_id);
    *secret = '\0';
    if (!task || !authority->run_secret)
        return !authority->run_secret || !may_learn_of_runs(master);
    /* The secret depends on the user and the owner. Otherwise an agent could report a run whose
     * secret it has as another user's. */
    AUTO_FREE char *subject = xasprintf("%s\n%s\n%s", run_id, task->row.user, task->row.owner);
    rotation_run_secret(master, task->row.launched_ms, subject, secret);
    return true;
}

RefusalCode credentials_identify_task(const struct master *master, const char *run_id,
                                      struct identity *identity, struct error *err)
{
    const struct task *task = map_get(&master->tasks_by_run, run_id);
    if (why_invalid(task)) {
        error_set(err, "the task %s, whose credential this is, %s", task->row.task_id,
                  why_invalid(task));
        return REFUSAL_CODE_UNAUTHENTICATED;
    }
    const FrameworkAccess *access = task->framework ? task->framework->access : NULL;
    if (access && access->has_expires_ms && access->expires_ms <= master->timers.wall_ms) {
        error_set(
            err,
            "the task %s, whose credential this is, was launched with access that expired at %s",
            task->row.task_id, format_time(access->expires_ms).text);
        return REFUSAL_CODE_UNAUTHENTICATED;
    }
    /* A task of an anonymous framework is anonymous too. Otherwise its owner could pass for as many
     * users as it liked. */
    bool is_anonymous = text_equal(task->row.owner, ANONYMOUS_NAME);
    *identity = identity_of(is_anonymous ? IDENTITY_ANONYMOUS : IDENTITY_USER,
                            is_anonymous ? ANONYMOUS_NAME : task->row.user);
    /* The task must not escape the limits of the framework that launched it. */
    identity->expires_ms = access ? access->expires_ms : 0;
    identity->no_system_account = is_anonymous || task->row.no_system_account;
    if (task->framework && text_equal(task->row.user, task->row.owner))
        snprintf(identity->principal, sizeof(identity->principal), "%s",
                 text_or(task->framework->principal, ""));
    snprintf(identity->run_id, sizeof(identity->run_id), "%s", run_id);
    return 0;
}

/* ---- What a credential may do */

void credentials_note_framework_access(const struct master *master, struct framework *framework,
                                       const struct peer *peer)
{
    const struct identity *identity = &peer->identity;
    const struct task *run = map_get(&master->tasks_by_run, identity->run_id);
    /* A standby vouches for a local user for an hour, but the user's access has no end. */
    int64_t expires_ms = identity->is_vouched_for ? 0 : identity->expires_ms;
    framework_set_access(framework,
                         MSG(FrameworkAccess, MAYBE(expires_ms, expires_ms != 0, expires_ms),
                             .run_id = run ? run->row.run_id : NULL,
                             .framework_id = run ? run->row.framework_id : NULL));
}

/* A scheduler that runs as a task, and is launched again by its framework, is a new run. */
static bool succeeds_starter(const struct master *master, const struct peer *peer,
                             const FrameworkAccess *access)
{
    const struct task *starter = map_get(&master->tasks_by_run, text_or(access->run_id, ""));
    const struct task *run = map_get(&master->tasks_by_run, peer->identity.run_id);
    return run && text_equal(run->row.framework_id, access->framework_id) &&
           (!starter || why_invalid(starter));
}

int credentials_check_resubscription(const struct master *master, const struct peer *peer,
                                     const struct framework *framework, const char *instance,
                                     struct error *err)
{
    /* Version 0.1.0 did not store who had started a framework. The instance serves instead, since
     * only the framework's scheduler knows it. */
    bool is_same_process = instance && text_equal(instance, framework->instance);
    bool is_successor =
        framework->access ? succeeds_starter(master, peer, framework->access) : is_same_process;
    if (access_covers(&peer->identity, framework) || is_successor)
        return 0;
    return error_set(err, "%s, which the framework %s is not", TASK_CREDENTIAL_REFUSAL,
                     framework->id);
}

/* ---- Which tasks get a credential */

static bool is_yes(const char *value)
{
    return text_equal(value, "1") || text_equal(value, "true");
}

/* Spark's dispatcher has no setting for it, and tells each driver the id to subscribe with. */
static bool asks_by_variable(const EnvironmentVariable *variable)
{
    return (text_equal(variable->name, CREDENTIAL_WANTED_VARIABLE) && is_yes(variable->value)) ||
           (text_equal(variable->name, "SPARK_SUBMIT_OPTS") &&
            strstr(text_or(variable->value, ""), "-Dspark.mesos.driver.frameworkId="));
}

bool credentials_task_gets_secret(const RunLaunch *launch)
{
    const CommandInfo *command = launch->task->command;
    const Environment *environment = command ? command->environment : NULL;
    if (!launch_container(launch) || launch_has_label(launch, CREDENTIAL_LABEL))
        return true;
    for (size_t i = 0; environment && i < environment->n_variables; i++) {
        if (asks_by_variable(environment->variables[i]))
            return true;
    }
    return false;
}

/* ---- The end of a credential */

void credentials_review_tasks(struct master *master)
{
    LIST_EACH (task, &master->unsaved_tasks, const struct task, unsaved_link) {
        if (!why_invalid(task))
            continue;
        LIST_EACH (peer, multimap_get(&master->peers_by_run, task->row.run_id), struct peer,
                   run_link)
            session_close_soon(master, peer,
                               "the task whose credential this is has ended, or its user's "
                               "certificate was revoked");
    }
}

void task_credentials_revoke(struct master *master, const char *user)
{
    ORDERED_SET_EACH (task, &master->tasks, struct task) {
        if (why_invalid(task) ||
            !(text_equal(task->row.owner, user) || text_equal(task->row.user, user)))
            continue;
        task_revoke_credential(master, task);
    }
}

static bool was_revoked_since(const struct master *master, const char *user, int64_t since_ms)
{
    LIST_EACH (certificate, multimap_get(&master->credentials->certificates_by_name, user),
               struct certificate, name_link) {
        if (certificate->revoked_link.list && certificate->row.revoked_ms >= since_ms)
            return true;
    }
    return false;
}

bool credentials_task_was_revoked(const struct master *master, const struct task *task)
{
    return was_revoked_since(master, task->row.owner, task->row.launched_ms) ||
           was_revoked_since(master, task->row.user, task->row.launched_ms);
}
