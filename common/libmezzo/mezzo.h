/* libmezzo: write a Mezzo framework in C. See libmezzo(3).
 *
 * The library keeps the framework subscribed. It reconnects, acknowledges status updates and drops
 * their repeats, and after each reconnection finds out what became of every unfinished task.
 * Calls and events are the messages of the Mesos v1 scheduler API, as protobuf-c structs.
 *
 * Handlers run one at a time, inside mezzo_run. The functions under "Calls" and mezzo_stop may be
 * used from a handler or from any thread; they copy their arguments and never block. Functions
 * that return int give 0, or -1 and a reason in mezzo_error. */
#ifndef MEZZO_H
#define MEZZO_H

#include <stddef.h>

#include "mezzo/scheduler.pb-c.h"

#ifdef __cplusplus
extern "C" {
#endif

struct mezzo;
struct event_base;

/* The event lives until the handler returns. SUBSCRIBED comes again after each reconnection, and
 * earlier offers are void by then. ERROR is the last event. */
typedef void mezzo_event_fn(struct mezzo *mezzo, const Mesos__V1__Scheduler__Event *event,
                            void *context);

enum mezzo_notice {
    MEZZO_DISCONNECTED, /* the master cannot be reached; the library keeps trying */
    MEZZO_RECONNECTED,
    MEZZO_REFUSED, /* the master refused one call */
    MEZZO_WAITING  /* the master says why it is slow to answer */
};

typedef void mezzo_notice_fn(struct mezzo *mezzo, enum mezzo_notice notice, const char *message,
                             void *context);

enum mezzo_ending {
    MEZZO_TEARDOWN = 1, /* remove the framework, and kill its tasks */
    MEZZO_FAILOVER      /* leave it for a successor, who has `failover_timeout` to subscribe */
};

/* ---- Life cycle */

/* Copies `info`. An empty `user` means the user that the master takes the caller to be. */
struct mezzo *mezzo_create(const Mesos__V1__FrameworkInfo *info, mezzo_event_fn *on_event,
                           void *context);
void mezzo_destroy(struct mezzo *mezzo); /* accepts NULL */

/* These are optional, and come before mezzo_run. Without the first two, the master is found as
 * masterctl finds it. Without a notice handler, notices go to stderr. */
void mezzo_set_master(struct mezzo *mezzo, const char *master);
void mezzo_set_client_file(struct mezzo *mezzo, const char *path);
void mezzo_set_notice_handler(struct mezzo *mezzo, mezzo_notice_fn *on_notice);
void mezzo_set_explicit_acknowledgements(struct mezzo *mezzo);

/* Returns the libevent loop that mezzo_run runs, for the framework's own timers and sockets. */
struct event_base *mezzo_event_base(struct mezzo *mezzo);

/* Returns 0 after mezzo_stop, or -1 if the master refuses the framework for good. Call it once. */
int mezzo_run(struct mezzo *mezzo);
/* Makes mezzo_run return. Earlier calls are still sent, and no further event is delivered. It is
 * safe in a signal handler. */
void mezzo_stop(struct mezzo *mezzo, enum mezzo_ending ending);

const char *mezzo_error(void); /* of this thread's last failure */
const char *mezzo_version(void);

/* ---- Calls */

/* Sends any call but SUBSCRIBE and TEARDOWN. The framework id is filled in. */
int mezzo_call(struct mezzo *mezzo, const Mesos__V1__Scheduler__Call *call);

/* What the tasks leave of the offer is declined for `refuse_seconds`. */
int mezzo_launch(struct mezzo *mezzo, const Mesos__V1__Offer *offer,
                 Mesos__V1__TaskInfo *const *tasks, size_t count, double refuse_seconds);
/* Runs one shell command with `resources`, such as "cpus:1;mem:128;ports:2", cut from the offer.
 * The rest is offered again. Fails, leaving the offer unanswered, if the offer is too small. */
int mezzo_launch_command(struct mezzo *mezzo, const Mesos__V1__Offer *offer, const char *task_id,
                         const char *command, const char *resources);
/* Says that so many tasks of that size are waiting, in the framework's first role. Until they are
 * launched, offers hold just what they need. Each call replaces the last. */
int mezzo_request(struct mezzo *mezzo, const char *resources, size_t tasks);
int mezzo_decline(struct mezzo *mezzo, const Mesos__V1__Offer *offer, double refuse_seconds);
int mezzo_kill(struct mezzo *mezzo, const char *task_id);
int mezzo_suppress(struct mezzo *mezzo);
int mezzo_revive(struct mezzo *mezzo);
/* Keeps this framework's work off a host for `seconds`, which may be INFINITY. With 0, it lifts the
 * framework's own and any automatic entry for that host. `reason` may be NULL. */
int mezzo_blacklist(struct mezzo *mezzo, const char *hostname, double seconds, const char *reason);
/* Acknowledges a status, for a framework with explicit acknowledgements. Does nothing for a status
 * that needs none. */
int mezzo_acknowledge(struct mezzo *mezzo, const Mesos__V1__TaskStatus *status);

/* ---- Reading events */

/* Returns how much of a resource an offer holds; ranges and sets are counted. */
double mezzo_offer_amount(const Mesos__V1__Offer *offer, const char *name);
int mezzo_is_terminal(Mesos__V1__TaskState state);
/* These two describe the UPDATE that is being handled. The first gives the task's exit status as a
 * shell would (128 + the signal), or -1. The second tells whether the task was dropped before it
 * reached its agent, so that launching it again cannot run it twice. */
int mezzo_exit_status(const struct mezzo *mezzo);
int mezzo_never_started(const struct mezzo *mezzo);

#ifdef __cplusplus
}
#endif

#endif
