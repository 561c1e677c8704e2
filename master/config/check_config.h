/* --check_config: finds what the master would refuse at its start, beyond mistakes in the flags. It
 * only reads, so the master may be running. */
#pragma once

#include "master/config/options.h"

int master_check_config(struct master_options *options, struct error *err);
