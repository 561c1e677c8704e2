/* The flags that set a `struct blacklist_policy`. */
#pragma once

#include "common/base/flags.h"

extern const struct flag blacklist_flags[];
