/* One start of a container, as the files of mezzo-container share it. They run as root, in the
 * agent's work directory, and never free what lasts until the process ends. */
#pragma once

#include "agent/runtime/account.h"
#include "agent/runtime/report.h"
#include "agent/runtime/subordinate_ids.h"
#include "agent/runtime/work_dir.h"
#include "common/base/arena.h"

/* Who the container's processes are. */
enum container_identity {
    AS_USER,           /* the task's user, or another that the operator allows; no capabilities */
    AS_HOST_ROOT,      /* the operator has allowed that */
    AS_NAMESPACE_ROOT, /* the task's user, as root of a user namespace */
};

struct container_context {
    struct packet start;
    struct user_account user;
    enum container_identity identity;
    struct id_maps ids; /* these two are for AS_NAMESPACE_ROOT */
    int user_namespace;
    const char *directory; /* containers/RUN, as an absolute path; root's alone */
    struct arena arena;
};

/* Tells the shim of progress. Without any for --fetcher_stall_timeout, the shim gives up the start.
 * `is_task_fault` says whose fault such a stall would be. */
void context_report_progress(bool is_task_fault, const char *format, ...) PRINTF_LIKE(2, 3);

/* Runs `work` in a process of its own, which may then change its rights or its namespaces. */
int context_run_in_child(struct container_context *context,
                         int (*work)(struct container_context *context, void *argument,
                                     struct error *err),
                         void *argument, struct error *err);
/* These are for such a child. One takes on the user's rights, with all the user's groups, and the
 * other takes root's back. */
void context_act_as_user(const struct container_context *context);
void context_act_as_root(void);
