/* masterctl's commands, by the file that has them. Each has a row in the table in main.c, reads its
 * own flags with ctl_parse, reports its own failures, and returns the exit code. */
#pragma once

#include "tools/masterctl/lib/ctl.h"

/* backup.c */
int command_backup(struct ctl *ctl);
int command_restore(struct ctl *ctl);

/* ca_rotate.c */
int command_ca_rotate(struct ctl *ctl);

/* credentials.c */
int command_token_create(struct ctl *ctl);
int command_token_list(struct ctl *ctl);
int command_token_revoke(struct ctl *ctl);
int command_cert_issue(struct ctl *ctl);
int command_cert_revoke(struct ctl *ctl);

/* doctor.c */
int command_doctor(struct ctl *ctl);

/* events.c */
int command_events(struct ctl *ctl);

/* hosts.c */
int command_blacklist_add(struct ctl *ctl);
int command_blacklist_remove(struct ctl *ctl);
int command_blacklist_clear(struct ctl *ctl);
int command_drain(struct ctl *ctl);
int command_undrain(struct ctl *ctl);
int command_agent_gone(struct ctl *ctl);
int command_maintenance_schedule(struct ctl *ctl);
int command_maintenance_cancel(struct ctl *ctl);
int command_maintenance_down(struct ctl *ctl);
int command_maintenance_up(struct ctl *ctl);

/* lists.c */
int command_agents(struct ctl *ctl);
int command_frameworks(struct ctl *ctl);
int command_tasks(struct ctl *ctl);
int command_executors(struct ctl *ctl);
int command_offers(struct ctl *ctl);
int command_cert_list(struct ctl *ctl);
int command_blacklist_list(struct ctl *ctl);
int command_blacklist_history(struct ctl *ctl);
int command_maintenance_list(struct ctl *ctl);

/* proxy.c */
int command_proxy(struct ctl *ctl);

/* reservations.c */
int command_reserve(struct ctl *ctl);
int command_unreserve(struct ctl *ctl);
int command_reservations(struct ctl *ctl);
int command_agent_forget(struct ctl *ctl);
int command_volume_create(struct ctl *ctl);
int command_volume_destroy(struct ctl *ctl);
int command_volume_resize(struct ctl *ctl);
int command_volume_list(struct ctl *ctl);

/* roles.c */
int command_roles(struct ctl *ctl);
int command_weight(struct ctl *ctl);
int command_quota_set(struct ctl *ctl);
int command_quota_clear(struct ctl *ctl);
int command_teardown(struct ctl *ctl);

/* run.c */
int command_run(struct ctl *ctl);

/* status.c */
int command_status(struct ctl *ctl);

/* task.c */
int command_kill(struct ctl *ctl);
int command_logs(struct ctl *ctl);
int command_task(struct ctl *ctl);

/* top.c */
int command_top(struct ctl *ctl);

/* ui.c */
int command_ui(struct ctl *ctl);

/* why.c */
int command_why(struct ctl *ctl);
