/* The blacklist keeps work off bad hosts, for the whole cluster or for one framework. It owns the
 * entries, and what it has seen of each host's failures. docs/blacklist.md has the rules. It
 * promises that:
 *
 *   - a listed host is offered to nobody in the entry's scope, and its tasks run on;
 *   - an automatic entry needs a fault of the agent, or the same work doing well elsewhere;
 *   - automatic entries never take the last usable host, nor more than --blacklist_max_percent;
 *   - entries outlast a restart. Counts of failures do not.
 *
 * What gets a host blacklisted, for whom, and for how long:
 *
 *   manual_entries.c    An operator or a framework asks. An hour, unless it says otherwise.
 *   agent_faults.h      Its agent reports a fault, or keeps reconnecting. For everyone.
 *   failure_tracking.h  A framework's tasks fail there but not elsewhere. For that framework.
 *   policy.h            That happens to several users. For everyone. This file also has the
 *                       duration of every automatic entry, and the limits on their number.
 *   probation.h         How the host comes back from an automatic entry.
 *
 * This is the folder's only public header. */
#pragma once

#include "master/core/alloc/host_filter.h"

enum blacklist_origin { ORIGIN_OPERATOR, ORIGIN_FRAMEWORK, ORIGIN_AUTOMATIC, ORIGINS };

extern const char *const blacklist_origin_names[ORIGINS];
extern const struct host_filter blacklist_host_filter;

struct blacklist *blacklist_create(void);
/* Call this once every framework, agent and machine is forgotten. */
void blacklist_destroy(struct master *master);
int blacklist_restore(struct master *master, const MasterRecord *record, struct error *err);
void blacklist_trim_history(struct master *master);

/* ---- Agents, frameworks and machines. Forgetting one frees memory, and stores nothing. */

void blacklist_add_agent(struct agent *agent);
void blacklist_forget_agent(struct agent *agent);
void blacklist_add_framework(struct framework *framework);
/* Ends the entries of a framework that is being removed. */
void blacklist_end_framework(struct master *master, struct framework *framework);
void blacklist_forget_framework(struct master *master, struct framework *framework);
/* While this is true, the machine must be kept. */
bool blacklist_has_records_of(const struct machine *machine);
void blacklist_forget_machine(struct master *master, struct machine *machine);

/* ---- The events that the automatic policy learns from */

void blacklist_note_launch(struct master *master, const struct task *task);
/* Call this when an agent has reported the end of a task that the master had not ended. */
void blacklist_note_task_end(struct master *master, const struct task *task);
void blacklist_note_connection(struct master *master, struct agent *agent);
/* The agent's next connection will not count as flapping. */
void blacklist_expect_reconnection(struct agent *agent);
void blacklist_note_health(struct master *master, struct agent *agent, const AgentHealth *health);
/* Call this when hosts come, go or get a hold, since the limits may then allow less, or more. */
void blacklist_review_soon(struct master *master);

/* ---- Entries by hand: an operator's, and a framework's for itself */

void on_blacklist_add(const struct request *request);
void on_blacklist_remove(const struct request *request);

/* ---- Reading */

/* Returns every entry, the history included. Its items are for blacklist_entry_view. */
const struct ordered_set *blacklist_entries(const struct master *master);
/* Returns NULL for an entry that has ended, if `current_only`. */
EntryView *blacklist_entry_view(const void *item, const struct identity *reader, bool current_only,
                                struct arena *arena);
/* Describes the entry that keeps the framework off the agent, which there must be. The caller frees
 * the text. */
char *blacklist_describe_entry(const struct agent *agent, const struct framework *framework);
/* Appends to the view's `restrictions`. */
void blacklist_describe_agent(const struct agent *agent, AgentView *view, struct arena *arena);
/* Returns a sentence if a limit has lately kept a bad host off the list; otherwise NULL. */
const char *blacklist_limit_warning(const struct master *master);

struct blacklist_counts {
    size_t for_cluster[ORIGINS];
    size_t for_frameworks[ORIGINS];
};

struct blacklist_counts blacklist_count_entries(const struct master *master); /* those in force */
