/* The flags that set a `struct blacklist_policy`. */
#pragma once

#include "common/flags/flags.h"

extern const struct flag blacklist_flags[];
