/* What every masterctl command is given: its command line, and a connection to the master that is
 * made when it is first needed. main.c owns the struct, and frees it when the command returns. */
#pragma once

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/client/master_connection.h"
#include "common/flags/flags.h"
#include "common/model/mesos_rules.h"
#include "common/resources/convert.h"

struct command;

struct ctl {
    const struct command *command;
    struct flag_list words; /* the whole command line but for the command's name */
    struct flag_set flags;
    const char *master;
    const char *client_file;

    /* ctl_connect sets the rest. */
    struct event_base *base;
    struct destination destination;
    struct master_connection *uplink;
    MasterInfo *master_info;
    Term *term;             /* NULL unless the master was elected */
    struct arena answers;   /* a command that asks again and again frees it in between */
    bool rides_out_outages; /* a connection that is lost is made again, rather than failing */
    bool failed;
    char *outage;                     /* why the master is away, while it is */
    void (*on_outage)(void *context); /* may be NULL */
    void *outage_context;
};

struct command {
    const char *name; /* one or two words */
    const char *operands;
    const char *about;
    int (*run)(struct ctl *ctl);
};

/* Reads the command's own flags into `options`. Exits on a mistake, on --help, or if the number of
 * operands is not `operands`, which may also be one of these constants. A last operand in brackets
 * is optional, and is not counted. */
enum { CTL_COMMAND_LINE = -1 /* of any length */, CTL_ONE_OR_MORE = -2 };
void ctl_parse(struct ctl *ctl, const struct flag *flags, void *options, int operands);
_Noreturn void ctl_usage_error(const struct ctl *ctl, const char *format, ...) PRINTF_LIKE(2, 3);

/* These report their own failures, and then return false or NULL. */
bool ctl_connect(struct ctl *ctl);
/* Waits for the answer, which must be of the kind `expected`, and lives in `answers`. */
const Frame *ctl_ask(struct ctl *ctl, const Frame *request, FrameBodyCase expected);
/* Runs the loop for that long, and then until the master is connected. */
bool ctl_pause(struct ctl *ctl, int64_t duration_ms);
/* Sends a request that is answered by Done. Returns the exit code. */
int ctl_execute(struct ctl *ctl, const Frame *request);
void ctl_free(struct ctl *ctl);

/* Messages of the listing's `field`, from every page. They live in `answers`. */
struct views {
    const void **items;
    size_t count;
};

bool listing_fetch_all(struct ctl *ctl, ListRequestKind kind, const char *field, bool current_only,
                       struct views *views);
/* One line on stdout, in which other people's text stays text. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
void print_json(const struct views *views);
void print_json_object(const void *message); /* on one line */

/* Views give times and durations in seconds. */
double wall_seconds(void);
struct short_text format_moment(double seconds);
struct short_text format_seconds(double seconds);

/* The size of a task, for `run` and `why`. */
struct task_size {
    double cpus;
    int64_t mem;
    int64_t disk;
    int64_t gpus;
    int64_t ports;
    const char *other;
    const char *role;
    struct flag_list constraints;
};

extern const struct flag task_size_flags[];
/* Exits if the shape is impossible. */
struct resources task_size_resources(const struct ctl *ctl, const struct task_size *task_size);
/* NULL if it has none. Exits if one is malformed. */
SchedulerOfferConstraintsRoleConstraints *task_size_constraints(struct ctl *ctl,
                                                                const struct task_size *task_size);

/* The volume that `name` stands for, as ID[:PATH[:ro]], with that path and mode. Reports a failure.
 */
bool volumes_add_to(struct ctl *ctl, const char *role, const char *name, struct resources *size);

int command_run(struct ctl *ctl);
int command_why(struct ctl *ctl);
int command_status(struct ctl *ctl);
int command_doctor(struct ctl *ctl);
int command_events(struct ctl *ctl);
int command_backup(struct ctl *ctl);
int command_restore(struct ctl *ctl);
int command_kill(struct ctl *ctl);
int command_logs(struct ctl *ctl);
int command_task(struct ctl *ctl);
int command_top(struct ctl *ctl);
int command_agents(struct ctl *ctl);
int command_frameworks(struct ctl *ctl);
int command_tasks(struct ctl *ctl);
int command_executors(struct ctl *ctl);
int command_proxy(struct ctl *ctl);
int command_ui(struct ctl *ctl);
int command_offers(struct ctl *ctl);
int command_token_create(struct ctl *ctl);
int command_token_list(struct ctl *ctl);
int command_token_revoke(struct ctl *ctl);
int command_ca_rotate(struct ctl *ctl);
int command_cert_issue(struct ctl *ctl);
int command_cert_revoke(struct ctl *ctl);
int command_cert_list(struct ctl *ctl);
int command_blacklist_add(struct ctl *ctl);
int command_blacklist_remove(struct ctl *ctl);
int command_blacklist_clear(struct ctl *ctl);
int command_blacklist_list(struct ctl *ctl);
int command_blacklist_history(struct ctl *ctl);
int command_drain(struct ctl *ctl);
int command_undrain(struct ctl *ctl);
int command_agent_gone(struct ctl *ctl);
int command_maintenance_schedule(struct ctl *ctl);
int command_maintenance_step(struct ctl *ctl);
int command_maintenance_list(struct ctl *ctl);
int command_teardown(struct ctl *ctl);
int command_roles(struct ctl *ctl);
int command_weight(struct ctl *ctl);
int command_quota_set(struct ctl *ctl);
int command_quota_clear(struct ctl *ctl);
int command_reserve(struct ctl *ctl);
int command_unreserve(struct ctl *ctl);
int command_reservations(struct ctl *ctl);
int command_agent_forget(struct ctl *ctl);
int command_volume_create(struct ctl *ctl);
int command_volume_destroy(struct ctl *ctl);
int command_volume_resize(struct ctl *ctl);
int command_volume_list(struct ctl *ctl);
