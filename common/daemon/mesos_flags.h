/* The flags and variables that both of Mesos's daemons took, and that Mezzo does not support. */
#pragma once

#include "common/flags/flags.h"

extern const struct unsupported_flag mesos_daemon_flags[];
extern const struct unsupported_flag libprocess_variables[];
