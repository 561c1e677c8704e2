/* The shim: the one process that stays with a task. It outlives the agent, kills on request, reaps
 * every descendant, and only then writes down how the task ended. */
#pragma once

#include <signal.h>

#include "agent/runtime/packet.h"

/* A launcher finds the shims of earlier releases by this name too. */
#define SHIM_PROCESS_NAME "mezzo-shim"

/* Asks a shim to kill its task. It is sent with sigqueue, and the value is the grace period in
 * milliseconds. */
#define SHIM_KILL_SIGNAL SIGRTMIN

/* Runs the task. This and shim_clean_up are called in a child of the launcher, with every signal
 * blocked, and do nothing if another shim has the run. */
_Noreturn void shim_run(const struct packet *start, int run_fd);
/* Ends a run whose shim has died. `just_now` says that it died so recently that its task's pid
 * cannot be another's. */
_Noreturn void shim_clean_up(const char *run_id, int run_fd, bool just_now);
