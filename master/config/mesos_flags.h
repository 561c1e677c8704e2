/* The flags of Mesos's master that Mezzo's does not act on, each with the reason. */
#pragma once

#include "common/flags/flags.h"

extern const struct unsupported_flag mesos_master_flags[];
