/* Handles an agent's registration: checks its right to its id and address, admits it, and corrects
 * the master's records from the runs that it reports. REGISTERED is sent once that is stored. */
#pragma once

#include "master/core/base/state.h"

void on_registration(const struct request *request);
