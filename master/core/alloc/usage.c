#include "master/core/alloc/usage.h"

#include <assert.h>

#include "master/core/alloc/internal.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/reservers.h"
#include "master/core/alloc/role_accounts.h"
#include "master/core/alloc/worklist.h"

static void change_sums(struct master *master, const struct task *task, enum direction direction)
{
    if (task->framework)
        amounts_change(&task->framework->used, &task->resources, direction);
    amounts_change(&master->allocator->used, &task->resources, direction);
    role_account_charge(master, task->account, &task->resources, direction);
}

static void charge(struct master *master, struct task *task)
{
    const char *user = task->framework ? task->framework->user->name : task->row.user;
    assert(!task->account.role);
    task->account =
        role_account_open(master, text_or(task->row.role, "*"), user, task->row.framework_id);
    resources_add_exclusive(&task->agent->used, &task->resources);
    change_sums(master, task, ACQUIRE);
    quota_recount_free(master, task->agent);
    reservers_charge(master, task->agent);
}

static void release(struct master *master, struct task *task)
{
    resources_subtract(&task->agent->used, &task->resources);
    change_sums(master, task, RELEASE);
    role_account_close(master, &task->account);
    worklist_note_release(master, task->agent);
}

void usage_set_charged(struct master *master, struct task *task, bool charged)
{
    if (task->charged == charged)
        return;
    task->charged = charged;
    if (charged)
        charge(master, task);
    else
        release(master, task);
}

void usage_leave_framework(const struct task *task)
{
    if (task->charged)
        resources_subtract_scalars(&task->framework->used, &task->resources);
}

void usage_recount(struct agent *agent)
{
    resources_free(&agent->used);
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (task->charged)
            resources_add_exclusive(&agent->used, &task->resources);
    }
}

void usage_forget_task(struct master *master, struct task *task)
{
    role_account_close(master, &task->account);
}
