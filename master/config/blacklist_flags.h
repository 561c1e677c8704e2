/* The flags that set a `struct blacklist_policy`. They are apart from the master's other flags, so
 * that the simulator can test the very defaults that operators get. */
#pragma once

#include "common/flags/flags.h"

extern const struct flag blacklist_flags[];
