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
    struct master_connection *connection;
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
