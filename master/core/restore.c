/* The table of the stored records that the core takes back when it starts. */
#include "common/base/version.h"
#include "master/core/alloc/role_settings.h"
#include "master/core/base/audit_log.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/agents.h"
#include "master/core/cluster/framework_lifecycle.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/maintenance.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/takeover.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/credentials.h"
#include "master/core/interface/extension.h"
#include "master/core/master.h"
#include "master/core/reservations/reservation_sets.h"
#include "master/core/reservations/volumes.h"

static int restore_agent(struct master *master, const MasterRecord *record, struct error *err)
{
    struct agent *agent = agent_restore(master, record->agents, err);
    if (!agent)
        return -1;
    liveness_await_return(master, agent);
    return 0;
}

static int restore_framework(struct master *master, const MasterRecord *record, struct error *err)
{
    struct framework *framework = framework_restore(master, record->frameworks, err);
    if (!framework)
        return -1;
    if (!framework->removed_ms)
        framework_await_return(master, framework);
    return 0;
}

typedef int restore_fn(struct master *master, const MasterRecord *record, struct error *err);

static restore_fn *const restorers[] = {
    [MASTER_RECORD_ROW_AGENTS] = restore_agent,
    [MASTER_RECORD_ROW_FRAMEWORKS] = restore_framework,
    [MASTER_RECORD_ROW_TASKS] = task_restore,
    [MASTER_RECORD_ROW_TOKENS] = credentials_restore_token,
    [MASTER_RECORD_ROW_CERTIFICATES] = credentials_restore_certificate,
    [MASTER_RECORD_ROW_ROTATIONS] = credentials_restore_rotation,
    [MASTER_RECORD_ROW_BLACKLIST] = blacklist_restore,
    [MASTER_RECORD_ROW_PLANNED_WORK] = maintenance_restore,
    [MASTER_RECORD_ROW_GONE_AGENTS] = gone_restore,
    [MASTER_RECORD_ROW_ROLES] = role_settings_restore,
    [MASTER_RECORD_ROW_RESERVATIONS] = reservation_set_restore,
    [MASTER_RECORD_ROW_VOLUMES] = volume_restore,
    [MASTER_RECORD_ROW_OPERATIONS] = operation_status_restore,
    [MASTER_RECORD_ROW_EVENTS] = audit_log_restore,
    [MASTER_RECORD_ROW_STAMPS] = stamp_restore,
};

int master_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const struct master_extension *extension = master->io.extension;
    size_t row = record->row_case;
    if (takeover_discards(master, record))
        return 0;
    if (row < COUNT_OF(restorers) && restorers[row])
        return restorers[row](master, record, err);
    for (size_t i = 0; extension && i < extension->record_count; i++) {
        if (extension->records[i].row == record->row_case)
            return extension->records[i].restore(extension->context, record, err);
    }
    return error_set(err, "the record is of an unknown kind");
}

int master_finish_restore(struct master *master, struct error *err)
{
    if (credentials_resume_rotation(master, err) < 0)
        return -1;
    audit_log_event(master, master->config.epoch ? "master_elected" : "master_started",
                    master->config.hostname, MEZZO_SOFTWARE);
    takeover_begin(master);
    stamps_begin(master);
    reconcile_begin(master);
    return role_settings_apply_flags(master, err);
}
