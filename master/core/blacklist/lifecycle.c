/* Creates and frees the blacklist, and its state in each agent and framework. */
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/entries.h"

struct blacklist *blacklist_create(void)
{
    return xcalloc(1, sizeof(struct blacklist));
}

void blacklist_destroy(struct master *master)
{
    timer_stop(&master->timers, &master->blacklist->review);
    entries_destroy(master);
    free(master->blacklist->limit_warning);
    free(master->blacklist);
}

void blacklist_add_agent(struct agent *agent)
{
    agent->blacklist = NEW(struct agent_blacklist, .may_leave = true);
}

void blacklist_expect_reconnection(struct agent *agent)
{
    agent->blacklist->may_leave = true;
}

void blacklist_forget_agent(struct agent *agent)
{
    free(agent->blacklist->fault);
    free(agent->blacklist);
}

void blacklist_add_framework(struct framework *framework)
{
    framework->blacklist = xcalloc(1, sizeof(struct framework_blacklist));
}
