/* What both of Mesos's daemons could be told, and Mezzo's do not act on. */
#pragma once

#include "common/flags/flags.h"

extern const struct foreign_flag mesos_daemon_flags[];
extern const struct foreign_flag libprocess_variables[];
