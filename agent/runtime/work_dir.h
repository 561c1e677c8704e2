/* The directories of the agent's work directory, which anything may remove or change while it runs.
 * Every function here blocks. */
#pragma once

#include "common/base/error.h"

/* Each of these holds one entry per run, named by its id. */
#define RUNS_DIRECTORY "runs"
#define SANDBOXES_DIRECTORY "sandboxes"
#define CONTAINERS_DIRECTORY "containers"
#define CREDENTIALS_DIRECTORY "credentials"

/* Holds a directory for each uid, with that user's Docker volumes. */
#define NAMED_VOLUMES_DIRECTORY "named-volumes"

/* See agent/helpers/container/loans.h. */
#define LOANS_DIRECTORY "loans"

enum { SANDBOX_MODE = 0700 };

/* Asks the file system to place the directories that are made from now on far apart. */
void work_dir_spread_out(const char *work_dir);

/* Makes the directories that every task needs, and corrects the owner and mode of all that exist.
 * Fails if no task could start, but not for a full disk. */
int work_dir_repair(const char *work_dir, struct error *err);

/* Takes away any access of the group and of others. Version 0.1.0 opened sandboxes to the user's
 * group, and a user can open her own. */
int work_dir_make_sandbox_private(int directory, const char *path);
void work_dir_make_sandboxes_private(const char *work_dir);
