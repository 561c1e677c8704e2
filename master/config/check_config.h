/* --check_config: what the start would refuse after the flags have passed. It only reads, so the
 * master may be running. */
#pragma once

#include "master/config/options.h"

int master_check_config(struct master_options *options, struct error *err);
