/* The flags and variables that both of Mesos's daemons took, and that Mezzo does not support. */
#pragma once

#include "common/flags/flags.h"

extern const struct unsupported_flag mesos_daemon_flags[];
extern const struct unsupported_flag libprocess_variables[];

/* Returns whether a flag's JSON, given as it is or by a path, sets nothing. What cannot be read is
 * not empty. */
bool mesos_json_is_empty(const char *value);
