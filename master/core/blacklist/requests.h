/* Entries by hand: an operator's, and a framework's for itself. */
#pragma once

#include "master/core/base/state.h"

void on_blacklist_add(const struct request *request);
void on_blacklist_remove(const struct request *request);
